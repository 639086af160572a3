import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.PleaseHoldException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.filter.ParseFilter;

/**
 * The operations of operations.rs, through HBase's own client. It prints 0 when its table is ready, and then a count for
 * each line of "operation threads first end" that it reads.
 */
public class Workload {
    static final TableName TABLE = TableName.valueOf("rows");
    static final byte[] FAMILY = {'f'}, QUALIFIER = {'q'}, WIDE_ROW = "wide".getBytes(), COUNTER = "counter".getBytes();
    static final int KEY_BYTES = 20, VALUE_BYTES = 100, BATCH_ROWS = 1000;

    public static void main(String[] arguments) throws Exception {
        try (Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create())) {
            createTable(connection.getAdmin());
            System.out.println(0);
            BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
            for (String line; (line = lines.readLine()) != null; ) {
                String[] words = line.split(" ");
                long[] numbers = Arrays.stream(words).skip(1).mapToLong(Long::parseLong).toArray();
                System.out.println(inThreads(connection, words[0], numbers[0], numbers[1], numbers[2]));
            }
        }
    }

    static void createTable(Admin admin) throws Exception {
        var family = ColumnFamilyDescriptorBuilder.of(FAMILY);
        for (int seconds = 0; ; seconds++) {
            try {
                admin.createTable(TableDescriptorBuilder.newBuilder(TABLE).setColumnFamily(family).build());
                return;
            } catch (PleaseHoldException starting) {
                if (seconds == 120) throw starting;
                Thread.sleep(1000);
            }
        }
    }

    static long inThreads(Connection connection, String operation, long threads, long first, long end) throws Exception {
        List<FutureTask<Long>> tasks = new ArrayList<>();
        for (long thread = 0; thread < threads; thread++) {
            long from = first + (end - first) * thread / threads, to = first + (end - first) * (thread + 1) / threads;
            FutureTask<Long> task = new FutureTask<>(() -> run(connection, operation, from, to));
            new Thread(task).start();
            tasks.add(task);
        }
        long count = 0;
        for (FutureTask<Long> task : tasks) {
            count = operation.equals("Increment") ? Math.max(count, task.get()) : count + task.get();
        }
        return count;
    }

    static long run(Connection connection, String operation, long first, long end) throws IOException {
        try (Table table = connection.getTable(TABLE)) {
            long count = 0;
            switch (operation) {
                case "Load", "Widen" -> {
                    for (long start = first; start < end; start += BATCH_ROWS) {
                        List<Put> batch = new ArrayList<>();
                        for (long number = start; number < Math.min(end, start + BATCH_ROWS); number++, count++) {
                            batch.add(put(number, operation.equals("Widen")));
                        }
                        table.put(batch);
                    }
                }
                case "Put" -> {
                    for (long number = first; number < end; number++, count++) table.put(put(number, false));
                }
                case "Get", "GetWide" -> {
                    for (long number = first; number < end; number++) {
                        byte[][] row = row(number);
                        Get get = operation.equals("Get") ? new Get(row[0]) : new Get(WIDE_ROW).addColumn(FAMILY, row[0]);
                        if (Arrays.equals(table.get(get).value(), row[1])) count++;
                    }
                }
                case "Increment" -> {
                    for (long number = first; number < end; number++) {
                        count = table.incrementColumnValue(COUNTER, FAMILY, QUALIFIER, 1);
                    }
                }
                case "Scan", "FilteredScan" -> {
                    Scan scan = new Scan();
                    if (operation.equals("FilteredScan")) {
                        scan.setFilter(new ParseFilter().parseFilterString("ValueFilter(=, 'binaryprefix:A')"));
                    }
                    try (ResultScanner rows = table.getScanner(scan)) {
                        while (rows.next() != null) count++;
                    }
                }
                case "Flush" -> connection.getAdmin().flush(TABLE);
                default -> throw new IllegalArgumentException(operation);
            }
            return count;
        }
    }

    static Put put(long number, boolean isWide) {
        byte[][] row = row(number);
        return new Put(isWide ? WIDE_ROW : row[0]).addColumn(FAMILY, isWide ? row[0] : QUALIFIER, row[1]);
    }

    /** The key and the value. */
    static byte[][] row(long number) {
        ByteBuffer bytes = ByteBuffer.allocate(KEY_BYTES + VALUE_BYTES);
        for (long counter = number * 16 + 1; bytes.hasRemaining(); counter++) {
            long mixed = counter * 0x9e3779b97f4a7c15L;
            mixed = (mixed ^ mixed >>> 30) * 0xbf58476d1ce4e5b9L;
            mixed = (mixed ^ mixed >>> 27) * 0x94d049bb133111ebL;
            bytes.putLong(mixed ^ mixed >>> 31);
        }
        byte[] all = bytes.array();
        return new byte[][] {Arrays.copyOf(all, KEY_BYTES), Arrays.copyOfRange(all, KEY_BYTES, all.length)};
    }
}
