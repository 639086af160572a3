import com.google.gson.*;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.*;

/** Carries out the operations of hbase_operations.py: a line of JSON in, a line of JSON out. A character is a byte. */
public class HBaseClient {
    static class Column {
        String family, qualifier, value;
    }

    static class Operation {
        String kind, table, row, start, stop, prefix, filter, expected;
        Column[] columns;
        Map<String, Integer> families;
        long[] times;
        Long timestamp;
        long amount;
        int versions, limit;
        boolean reversed, exact, new_version_behavior;
    }

    public static void main(String[] arguments) throws Exception {
        var gson = new Gson();
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        // The admin must wait while HBase starts, but a read that HBase fails at should not be tried for minutes.
        var hasty = HBaseConfiguration.create();
        hasty.setInt("hbase.client.retries.number", 7);
        try (var admin = ConnectionFactory.createConnection(HBaseConfiguration.create()).getAdmin();
                var connection = ConnectionFactory.createConnection(hasty)) {
            for (String line; (line = lines.readLine()) != null; ) {
                var operation = gson.fromJson(line, Operation.class);
                try (var table = connection.getTable(TableName.valueOf(operation.table))) {
                    out.println(gson.toJson(run(operation, table, admin)));
                } catch (IOException | UncheckedIOException | IllegalArgumentException refusal) {
                    out.println(gson.toJson(Map.of("refused", refusal.toString())));
                }
            }
        }
    }

    static Object run(Operation it, Table table, Admin admin) throws Exception {
        var first = it.columns.length > 0 ? it.columns[0] : null;
        switch (it.kind) {
            case "create" -> create(it, admin);
            case "flush" -> admin.flush(table.getName());
            case "compact" -> admin.majorCompact(table.getName());
            case "put" -> table.put(put(it));
            case "delete" -> table.delete(delete(it));
            case "increment" -> {
                return table.incrementColumnValue(bytes(it.row), bytes(first.family), bytes(first.qualifier), it.amount);
            }
            case "append" -> {
                var append = new Append(bytes(it.row));
                table.append(append.addColumn(bytes(first.family), bytes(first.qualifier), bytes(first.value)));
            }
            case "check" -> {
                var check = CheckAndMutate.newBuilder(bytes(it.row));
                check.ifEquals(bytes(first.family), bytes(first.qualifier), bytes(it.expected));
                return table.checkAndMutate(check.build(put(it))).isSuccess();
            }
            case "get" -> {
                return cells(List.of(table.get(get(it))));
            }
            case "scan" -> {
                try (var scanner = table.getScanner(scan(it))) {
                    return cells(scanner);
                }
            }
            default -> throw new IOException("no such operation: " + it.kind);
        }
        return null;
    }

    static void create(Operation it, Admin admin) throws Exception {
        var table = TableDescriptorBuilder.newBuilder(TableName.valueOf(it.table));
        it.families.forEach((name, versions) -> table.setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(bytes(name))
                .setMaxVersions(versions).setNewVersionBehavior(it.new_version_behavior).build()));
        admin.createTable(table.build());
    }

    static long timestamp(Operation it) {
        return it.timestamp == null ? HConstants.LATEST_TIMESTAMP : it.timestamp;
    }

    static Put put(Operation it) {
        var put = new Put(bytes(it.row), timestamp(it));
        for (var column : it.columns) put.addColumn(bytes(column.family), bytes(column.qualifier), bytes(column.value));
        return put;
    }

    static Delete delete(Operation it) {
        var delete = new Delete(bytes(it.row), timestamp(it));
        for (var column : it.columns) {
            var family = bytes(column.family);
            if (column.qualifier == null && it.exact) delete.addFamilyVersion(family, timestamp(it));
            else if (column.qualifier == null) delete.addFamily(family);
            else if (it.exact) delete.addColumn(family, bytes(column.qualifier));
            else delete.addColumns(family, bytes(column.qualifier));
        }
        return delete;
    }

    static Get get(Operation it) throws IOException {
        // Differs: families that are loaded on demand.
        var get = new Get(bytes(it.row)).readVersions(it.versions).setLoadColumnFamiliesOnDemand(false);
        for (var column : it.columns) {
            if (column.qualifier == null) get.addFamily(bytes(column.family));
            else get.addColumn(bytes(column.family), bytes(column.qualifier));
        }
        if (it.times != null) get.setTimeRange(it.times[0], it.times[1]);
        if (it.filter != null) get.setFilter(new ParseFilter().parseFilterString(bytes(it.filter)));
        return get;
    }

    static Scan scan(Operation it) throws IOException {
        it.row = "unused";
        var scan = new Scan(get(it)).withStartRow(bytes(it.start)).withStopRow(bytes(it.stop)).setReversed(it.reversed);
        // As HBase's shell and REST server do.
        if (it.start.equals(it.stop)) scan.withStopRow(bytes(it.stop), true);
        // Differs: rows without a cell to show.
        if (it.start.isEmpty() && !it.reversed) scan.withStartRow(new byte[1]);
        if (it.prefix != null) scan.setStartStopRowForPrefixScan(bytes(it.prefix));
        return it.limit > 0 ? scan.setLimit(it.limit) : scan;
    }

    static List<Object> cells(Iterable<Result> rows) {
        var cells = new ArrayList<Object>();
        for (var row : rows) {
            while (row.advance()) {
                var cell = row.current();
                var column = text(CellUtil.cloneFamily(cell)) + ":" + text(CellUtil.cloneQualifier(cell));
                cells.add(List.of(text(row.getRow()), column, cell.getTimestamp(), text(CellUtil.cloneValue(cell))));
            }
        }
        return cells;
    }

    static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.ISO_8859_1);
    }

    static String text(byte[] bytes) {
        return new String(bytes, StandardCharsets.ISO_8859_1);
    }
}
