import com.sun.management.OperatingSystemMXBean;
import com.yahoo.labs.samoa.instances.Instance;
import java.lang.management.ManagementFactory;
import moa.classifiers.trees.HoeffdingAdaptiveTree;
import moa.core.Utils;
import moa.streams.ArffFileStream;

/**
 * Times MOA's Hoeffding adaptive tree, test-then-train, from an ARFF file to its score.
 *
 * <p>Arguments: the file, warm-up seconds, the number of timing windows, and seconds a window.
 * Prints one JSON object: the best CPU time of a pass, and the confusion matrix [label][prediction].
 */
public class MoaTiming {
    public static void main(String[] args) {
        String file = args[0];
        secondsPerPass(file, Double.parseDouble(args[1]));
        double best = Double.POSITIVE_INFINITY;
        for (int window = 0; window < Integer.parseInt(args[2]); window++) {
            best = Math.min(best, secondsPerPass(file, Double.parseDouble(args[3])));
        }
        String confusion = java.util.Arrays.deepToString(pass(file));
        System.out.println("{\"seconds\": " + best + ", \"confusion\": " + confusion + "}");
    }

    /** The process clock ticks every 10 ms, so one pass is too short to time alone. */
    static double secondsPerPass(String file, double atLeast) {
        var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        long start = system.getProcessCpuTime();
        int passes = 0;
        double spent;
        do {
            pass(file);
            passes++;
            spent = (system.getProcessCpuTime() - start) / 1e9;
        } while (spent < atLeast);
        return spent / passes;
    }

    static long[][] pass(String file) {
        var stream = new ArffFileStream(file, -1);
        var tree = new HoeffdingAdaptiveTree();
        tree.setModelContext(stream.getHeader());
        tree.prepareForUse();
        int classes = stream.getHeader().numClasses();
        long[][] confusion = new long[classes][classes];
        while (stream.hasMoreInstances()) {
            Instance row = stream.nextInstance().getData();
            confusion[(int) row.classValue()][Utils.maxIndex(tree.getVotesForInstance(row))]++;
            tree.trainOnInstance(row);
        }
        return confusion;
    }
}
