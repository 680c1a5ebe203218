import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.InvalidConfigurationException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses the settings that a vendor does, for a topic whose name begins with the vendor's. */
public class VendorPolicy implements CreateTopicPolicy {
  private static final Set<String> SERVERLESS =
      Set.of("cleanup.policy", "compression.type", "max.message.bytes", "message.timestamp.type",
          "retention.bytes", "retention.ms");

  public void validate(RequestMetadata request) {
    String vendor = request.topic().split("-")[0];
    request.configs().forEach((key, value) -> {
      if (vendor.equals("serverless") && !SERVERLESS.contains(key)) {
        throw new InvalidConfigurationException("Not configurable.");
      }
      boolean refused = switch (vendor) {
        case "confluent" -> key.equals("segment.bytes") && Long.parseLong(value) < 50 << 20;
        case "express" -> !SERVERLESS.contains(key) && !key.equals("delete.retention.ms");
        case "capped" -> key.equals("retention.ms") && value.equals("-1");
        default -> false;
      };
      if (refused) {
        throw new PolicyViolationException("Not on this plan.");
      }
    });
  }

  public void configure(Map<String, ?> settings) {}

  public void close() {}
}
