import com.yahoo.labs.samoa.instances.Instance;
import moa.classifiers.Classifier;
import moa.streams.ArffFileStream;

/**
 * Prints a learner's rows per CPU-second, test-then-train from an ARFF file.
 *
 * <p>Arguments: the learner, the file, rows to learn first, rows a step, warm-up seconds, timing
 * windows, and seconds a window. With no rows to learn first, each step has a new learner.
 */
public class MoaRate {
    public static void main(String[] args) throws Exception {
        int filling = Integer.parseInt(args[2]), rows = Integer.parseInt(args[3]);
        var stream = new ArffFileStream(args[1], -1);
        var filled = Moa.learner(args[0], stream.getHeader());
        testThenTrain(filled, stream, filling);
        Clock.Task step = filling > 0
                ? () -> testThenTrain(filled, stream, rows)
                : () -> testThenTrain(Moa.learner(args[0], stream.getHeader()), stream, rows);
        Clock.window(step, Double.parseDouble(args[4]));
        double seconds = Clock.best(step, Integer.parseInt(args[5]), Double.parseDouble(args[6]));
        System.out.println(rows / seconds);
    }

    static void testThenTrain(Classifier learner, ArffFileStream stream, int rows) {
        for (int done = 0; done < rows; done++) {
            if (!stream.hasMoreInstances()) {
                stream.restart();
            }
            Instance row = stream.nextInstance().getData();
            Moa.answer(learner, row);
            learner.trainOnInstance(row);
        }
    }
}
