import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;

/** CPU time of the whole process. It ticks every 10 ms, so short tasks are repeated. */
class Clock {
    interface Task {
        void run() throws Exception;
    }

    static final OperatingSystemMXBean SYSTEM =
            ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

    /** The mean seconds a call, over one call or as many as take `atLeast` seconds. */
    static double window(Task task, double atLeast) throws Exception {
        long start = SYSTEM.getProcessCpuTime();
        int calls = 0;
        double spent;
        do {
            task.run();
            calls++;
            spent = (SYSTEM.getProcessCpuTime() - start) / 1e9;
        } while (spent < atLeast);
        return spent / calls;
    }

    static double best(Task task, int windows, double atLeast) throws Exception {
        double best = Double.POSITIVE_INFINITY;
        for (int each = 0; each < windows; each++) {
            best = Math.min(best, window(task, atLeast));
        }
        return best;
    }
}
