import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** Uses the server whose address and password are given through JDBC. */
public class Client {
    static void expect(ResultSet rows, String want, String... columns) throws SQLException {
        List<String> got = new ArrayList<>();
        while (rows.next()) {
            for (String column : columns) got.add(rows.getString(column));
        }
        expect(String.join(" ", got), want);
    }

    static void expect(Object got, Object want) {
        if (!Objects.deepEquals(got, want)) throw new AssertionError("got " + got + ", want " + want);
    }

    public static void main(String[] args) throws SQLException {
        try (Connection c = DriverManager.getConnection("jdbc:postgresql://" + args[0] + "/sumac", "sumac", args[1])) {
            DatabaseMetaData m = c.getMetaData();
            expect(m.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}), "main sales TABLE old sales TABLE main totals VIEW",
                "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE");
            expect(m.getColumns(null, "main", "sales", "%"), "id int8 NO shop text NO amount numeric YES day date YES tags _text YES",
                "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE");
            expect(m.getColumns(null, null, "sales", "amount"), "9 2 0", "COLUMN_SIZE", "DECIMAL_DIGITS", "COLUMN_DEF");
            expect(m.getSchemas(), "information_schema main old pg_catalog", "TABLE_SCHEM");
            expect(m.getPrimaryKeys(null, "main", "sales"), "id 1", "COLUMN_NAME", "KEY_SEQ");
            expect(m.getIndexInfo(null, "main", "sales", false, false), "sales_pkey id by_day day by_day shop", "INDEX_NAME", "COLUMN_NAME");
            expect(m.getImportedKeys(null, "main", "sales").next(), false);
            expect(m.getTypeInfo().next(), true);
            expect(c.getSchema(), "main");
            expect(c.getTransactionIsolation(), Connection.TRANSACTION_REPEATABLE_READ);
            c.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);

            c.setAutoCommit(false);
            c.createStatement().execute("CREATE TABLE t (n INTEGER, d DECIMAL(20,4), day DATE, at TIMESTAMP, x DOUBLE, b BLOB, u UUID, l INTEGER[])");
            Object[] values = {0, new BigDecimal("-12345678901.2500"), java.sql.Date.valueOf("2024-01-02"), Timestamp.valueOf("2024-01-02 03:04:05.678"),
                0.1, new byte[] {0, -1}, new UUID(-1, 2)};
            PreparedStatement insert = c.prepareStatement("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
            for (int n = 0; n < 10; n++) {
                values[0] = n;
                for (int k = 0; k < values.length; k++) insert.setObject(k + 1, values[k]);
                insert.setArray(8, c.createArrayOf("int4", new Integer[] {n, null}));
                insert.addBatch();
            }
            expect(insert.executeBatch().length, 10);
            c.commit();

            // The driver turns to a named statement and to binary at the fifth use.
            PreparedStatement select = c.prepareStatement("SELECT * FROM t WHERE n >= ? ORDER BY n");
            for (int n = 0; n < 10; n++) {
                select.setInt(1, n);
                select.setFetchSize(n < 3 ? 2 : 0);
                ResultSet rows = select.executeQuery();
                int next = n;
                for (; rows.next(); next++) {
                    values[0] = next;
                    for (int k = 0; k < values.length; k++) expect(rows.getObject(k + 1), values[k]);
                    expect(rows.getArray(8).getArray(), new Integer[] {next, null});
                }
                expect(next, 10);
                expect(rows.getMetaData().getColumnTypeName(7) + rows.getMetaData().getScale(2), "uuid4");
            }
            try {
                c.createStatement().execute("INSERT INTO sales (id, shop) VALUES (1, 'again')");
                throw new AssertionError("a key was repeated");
            } catch (SQLException e) {
                expect(e.getSQLState(), "23505");
            }
            c.rollback();
        }
        System.out.println("passed");
    }
}
