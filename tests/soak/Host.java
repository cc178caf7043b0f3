import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.zip.CRC32;

/** Runs Java clients as it is told. hosts.py describes the commands and the reports. */
public final class Host {
    static final int PATIENCE_MILLIS = 120_000;

    interface Sender {
        void send(String key, long dueMillis, byte[] body) throws Exception;
    }

    interface Action {
        void run() throws Exception;
    }

    /** A consumer has no sender. */
    record Client(Sender sender, Action stop) {}

    /** Each client has a thread, so that its commands run in order and hold up no other's. */
    private static final class Seat {
        final ExecutorService thread = Executors.newSingleThreadExecutor();
        Client client;

        void obey(String[] words) {
            try {
                switch (words[0]) {
                    case "join" -> client = words[2].startsWith("grpc-")
                            ? Grpc.start(words[2], words[3], words[4])
                            : Remoting.start(words[1], words[2], words[3], words[4]);
                    case "send" -> client.sender().send(words[3], Long.parseLong(words[4]), words[5].getBytes(UTF_8));
                    default -> client.stop().run();
                }
                System.out.println(words[0] + " " + words[words[0].equals("send") ? 2 : 1]);
            } catch (Exception failure) {
                failure.printStackTrace();
                System.exit(1);
            }
        }
    }

    private Host() {}

    public static void main(String[] args) throws Exception {
        Map<String, Seat> seats = new HashMap<>();
        new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().forEach(line -> {
            String[] words = line.split(" ");
            Seat seat = seats.computeIfAbsent(words[1], id -> new Seat());
            seat.thread.execute(() -> seat.obey(words));
            if (words[0].equals("leave")) {
                seats.remove(words[1]).thread.shutdown();
            }
        });
        Runtime.getRuntime().halt(0);
    }

    static String intent(byte[] body) {
        return new String(body, UTF_8).split(":")[1];
    }

    /** Reports a delivery, unless the message asks for this attempt to fail. */
    static boolean accept(String group, byte[] body, boolean isFirstAttempt) {
        String[] parts = new String(body, UTF_8).split(":");
        if (isFirstAttempt && parts[1].equals("retry")) {
            return false;
        }
        CRC32 checksum = new CRC32();
        checksum.update(body);
        long micros = ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
        System.out.println("got " + parts[0] + " " + group + " " + checksum.getValue() + " " + micros);
        return true;
    }
}
