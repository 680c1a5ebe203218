import com.sun.tools.attach.VirtualMachine;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import javax.management.ObjectName;

/**
 * Prints a Kafka broker's own counts of bytes in and out, as a JSON list of [meter, topic, bytes].
 *
 * <p>Arguments: the broker's process id, and a jar that holds this class as an agent. The agent
 * reads the meters from inside, so the broker needs no JMX port.
 */
public class BrokerBytes {
    public static void main(String[] args) throws Exception {
        var counts = Path.of(args[1]).resolveSibling("counts.json");
        var broker = VirtualMachine.attach(args[0]);
        broker.loadAgent(args[1], counts.toString());
        broker.detach();
        System.out.println(Files.readString(counts));
    }

    public static void agentmain(String file) throws Exception {
        var server = ManagementFactory.getPlatformMBeanServer();
        var meters = new ObjectName("kafka.server:type=BrokerTopicMetrics,name=Bytes*,topic=*");
        var counts = new ArrayList<String>();
        for (var meter : server.queryNames(meters, null)) {
            counts.add("[\"%s\", \"%s\", %s]".formatted(
                    meter.getKeyProperty("name"),
                    meter.getKeyProperty("topic"),
                    server.getAttribute(meter, "Count")));
        }
        Files.writeString(Path.of(file), counts.toString());
    }
}
