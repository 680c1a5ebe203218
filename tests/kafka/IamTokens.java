import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.time.OffsetDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/**
 * Takes MSK's tokens for eu-west-1 until they expire, with the access key as the principal.
 * It does not check their signature.
 */
public class IamTokens implements AuthenticateCallbackHandler {
  record Token(String value, String principalName, Long startTimeMs, long lifetimeMs,
      Set<String> scope) implements OAuthBearerToken {}

  public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
    if (!(callbacks[0] instanceof OAuthBearerValidatorCallback asked)) {
      throw new UnsupportedCallbackException(callbacks[0]);
    }
    String url = new String(Base64.getUrlDecoder().decode(asked.tokenValue()));
    Map<String, String> query = new HashMap<>();
    for (String pair : url.split("\\?")[1].split("&")) {
      query.put(pair.split("=")[0], URLDecoder.decode(pair.split("=")[1], StandardCharsets.UTF_8));
    }
    String[] credential = query.get("X-Amz-Credential").split("/");
    DateTimeFormatter format = DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX");
    long start = OffsetDateTime.parse(query.get("X-Amz-Date"), format).toEpochSecond() * 1000;
    long end = start + Long.parseLong(query.get("X-Amz-Expires")) * 1000;
    if (credential[2].equals("eu-west-1") && end > System.currentTimeMillis()) {
      asked.token(new Token(asked.tokenValue(), credential[0], start, end, Set.of()));
    } else {
      asked.error("invalid_token", null, null);
    }
  }

  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> jaas) {}

  public void close() {}
}
