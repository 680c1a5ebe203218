import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import com.yahoo.labs.samoa.instances.WekaToSamoaInstanceConverter;
import java.io.FileReader;
import java.util.ArrayList;
import java.util.Arrays;
import weka.classifiers.rules.PART;
import weka.core.Instances;

/**
 * Trains a learner on the first rows of ARFF files, and has it answer the rest, from memory.
 *
 * <p>Arguments: PART or a MOA learner, seconds of warm-up on the first file, timing windows'
 * seconds, and then for each file its path, its training rows and the passes over them. Prints a
 * JSON list with each file's CPU-seconds, PART's rules and the answers.
 */
public class Holdout {
    final Instances table;
    final int training, passes;
    final int[] answers;
    int rules;

    Holdout(String file, String training, String passes) throws Exception {
        try (var reader = new FileReader(file)) {
            table = new Instances(reader);
        }
        table.setClassIndex(table.numAttributes() - 1);
        this.training = Integer.parseInt(training);
        this.passes = Integer.parseInt(passes);
        answers = new int[table.size() - this.training];
    }

    public static void main(String[] args) throws Exception {
        var results = new ArrayList<String>();
        for (int at = 3; at < args.length; at += 3) {
            var split = new Holdout(args[at], args[at + 1], args[at + 2]);
            Clock.Task task = args[0].equals("PART") ? split.part() : split.moa(args[0]);
            if (results.isEmpty()) {
                Clock.window(task, Double.parseDouble(args[1]));
            }
            double seconds = Clock.window(task, Double.parseDouble(args[2]));
            if (seconds < 1) { // The first window may have met code that was still cold.
                seconds = Math.min(seconds, Clock.window(task, Double.parseDouble(args[2])));
            }
            results.add("{\"seconds\": %s, \"rules\": %s, \"answers\": %s}"
                    .formatted(seconds, split.rules, Arrays.toString(split.answers)));
        }
        System.out.println(results);
    }

    Clock.Task part() {
        var learned = new Instances(table, 0, training);
        return () -> {
            var part = new PART();
            part.buildClassifier(learned);
            rules = (int) part.measureNumRules();
            for (int row = 0; row < answers.length; row++) {
                answers[row] = (int) part.classifyInstance(table.get(training + row));
            }
        };
    }

    Clock.Task moa(String spec) {
        var converter = new WekaToSamoaInstanceConverter();
        var rows = table.stream().map(converter::samoaInstance).toArray(Instance[]::new);
        var header = new InstancesHeader(rows[0].dataset());
        return () -> {
            var learner = Moa.learner(spec, header);
            for (int row = 0; row < passes * training; row++) {
                learner.trainOnInstance(rows[row % training]);
            }
            for (int row = 0; row < answers.length; row++) {
                answers[row] = (int) Moa.answer(learner, rows[training + row]);
            }
        };
    }
}
