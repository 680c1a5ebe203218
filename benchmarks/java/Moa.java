import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import moa.classifiers.Classifier;
import moa.core.Utils;
import moa.options.ClassOption;

/** What the drivers of MOA's learners share. */
class Moa {
    static Classifier learner(String spec, InstancesHeader header) throws Exception {
        var learner = (Classifier) ClassOption.cliStringToObject(spec, Classifier.class, null);
        learner.prepareForUse();
        learner.setModelContext(header);
        return learner;
    }

    /** The index of a class, or a number. */
    static double answer(Classifier learner, Instance row) {
        double[] votes = learner.getVotesForInstance(row);
        if (row.classAttribute().isNominal()) {
            return Utils.maxIndex(votes);
        }
        return votes.length > 0 ? votes[0] : 0;
    }
}
