import com.yahoo.labs.samoa.instances.Instance;
import java.util.ArrayDeque;
import java.util.ArrayList;
import moa.streams.ArffFileStream;

/**
 * Prints a learner's answer for each row, test-then-train, as a JSON list.
 *
 * <p>Arguments: the learner, the ARFF file, and how many rows late the labels come.
 */
public class MoaAnswers {
    public static void main(String[] args) throws Exception {
        var stream = new ArffFileStream(args[1], -1);
        var learner = Moa.learner(args[0], stream.getHeader());
        var waiting = new ArrayDeque<Instance>();
        var answers = new ArrayList<Double>();
        int delay = Integer.parseInt(args[2]);
        while (stream.hasMoreInstances()) {
            waiting.add(stream.nextInstance().getData());
            answers.add(Moa.answer(learner, waiting.getLast()));
            if (waiting.size() > delay) {
                learner.trainOnInstance(waiting.remove());
            }
        }
        System.out.println(answers);
    }
}
