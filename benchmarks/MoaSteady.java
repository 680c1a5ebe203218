import com.sun.management.OperatingSystemMXBean;
import com.yahoo.labs.samoa.instances.Instance;
import java.lang.management.ManagementFactory;
import moa.classifiers.Classifier;
import moa.options.ClassOption;
import moa.streams.ArffFileStream;

/**
 * Times a slow MOA learner, test-then-train from an ARFF file, once its memory is full.
 *
 * <p>Arguments: the learner, the file, rows that fill its memory and warm the JIT, the number of
 * timing windows, and seconds a window. Prints one JSON object: the best rows per CPU-second.
 */
public class MoaSteady {
    public static void main(String[] args) throws Exception {
        var learner = (Classifier) ClassOption.cliStringToObject(args[0], Classifier.class, null);
        var stream = new ArffFileStream(args[1], -1);
        learner.prepareForUse();
        learner.setModelContext(stream.getHeader());
        for (int row = 0; row < Integer.parseInt(args[2]); row++) {
            testThenTrain(learner, stream);
        }
        double best = 0;
        for (int window = 0; window < Integer.parseInt(args[3]); window++) {
            best = Math.max(best, rowsPerSecond(learner, stream, Double.parseDouble(args[4])));
        }
        System.out.println("{\"rows_per_second\": " + best + "}");
    }

    static double rowsPerSecond(Classifier learner, ArffFileStream stream, double atLeast) {
        var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        long start = system.getProcessCpuTime();
        int rows = 0;
        double spent;
        do {
            for (int step = 0; step < 50; step++, rows++) {
                testThenTrain(learner, stream);
            }
            spent = (system.getProcessCpuTime() - start) / 1e9;
        } while (spent < atLeast);
        return rows / spent;
    }

    static void testThenTrain(Classifier learner, ArffFileStream stream) {
        if (!stream.hasMoreInstances()) {
            stream.restart();
        }
        Instance row = stream.nextInstance().getData();
        learner.getVotesForInstance(row);
        learner.trainOnInstance(row);
    }
}
