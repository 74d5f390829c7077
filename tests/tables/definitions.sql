-- schemas
CREATE SCHEMA extra
CREATE SCHEMA extra
CREATE SCHEMA IF NOT EXISTS extra
CREATE TABLE extra.t (a int)
COMMENT ON SCHEMA extra IS 'for now'
SELECT obj_description('extra'::regnamespace, 'pg_namespace')
DROP SCHEMA extra
DROP SCHEMA extra CASCADE
SELECT * FROM extra.t
DROP SCHEMA extra
DROP SCHEMA IF EXISTS extra
CREATE TABLE extra.t (a int)

-- tables
CREATE TABLE t (id bigint NOT NULL, "Mixed Case" text, price numeric(8,2), ratio float, small float(10), on_day date, at timestamp with time zone, local timestamp without time zone, t time, u uuid, b bytea, flag bool, tags text[])
SELECT column_name, data_type, is_nullable, numeric_precision FROM information_schema.columns WHERE table_name = 't'
INSERT INTO t (id, price, tags) VALUES (1, 1.005, '{a,NULL}')
INSERT INTO t (price) VALUES (1)
SELECT * FROM t
CREATE TABLE t (a int)
CREATE TABLE IF NOT EXISTS t (a int)
CREATE TABLE u (a int, a text)
CREATE TABLE u (a intt)
CREATE TABLE u (a int,)
CREATE TABLE u (a int, PRIMARY KEY (b))
CREATE TABLE u (a int PRIMARY KEY, b int PRIMARY KEY)
CREATE TABLE u (a int) ON COMMIT DROP
CREATE TABLE u (LIKE t)
INSERT INTO u (price) VALUES (1)
DROP TABLE u, nothing
SELECT * FROM u
DROP VIEW u
DROP TABLE IF EXISTS u, nothing, u
SELECT * FROM u

-- tables from queries
CREATE TABLE t AS SELECT i AS id, i * 1.50 AS price, 'n' || i AS name, DATE '2024-01-01' + i AS day, ARRAY[i] AS ids, NULL AS nothing FROM generate_series(1, 5) i
SELECT * FROM t
CREATE TABLE u (key) AS SELECT id, name FROM t WHERE id > 3
SELECT * FROM u
CREATE TABLE IF NOT EXISTS u AS SELECT 1
CREATE TABLE empty AS SELECT * FROM t WITH NO DATA
SELECT * FROM empty
CREATE TABLE whole AS TABLE t WITH DATA
CREATE TABLE none_found AS SELECT * FROM t WHERE id < 0
WITH big AS (SELECT * FROM t WHERE id > 1) SELECT count(*) AS n INTO counted FROM big
SELECT id, 'a' || 'b'INTO tight FROM t
SELECT id AS reinsert INTO renamed FROM t
SELECT * FROM counted
CREATE TABLE bad AS SELECT 1 / (id - 3) AS x FROM t
CREATE TABLE bad AS SELECT id, id FROM t
CREATE TABLE bad (a, b) AS SELECT id FROM t
SELECT * FROM bad

-- altering
CREATE TABLE t (id int NOT NULL, name text, price numeric(5,2), weight real)
INSERT INTO t VALUES (1, 'a', 999.99, 0.5)
ALTER TABLE t ADD COLUMN note text, ADD IF NOT EXISTS name text, ALTER id TYPE bigint, ALTER COLUMN price SET DATA TYPE numeric(9,2), ALTER weight TYPE double precision
INSERT INTO t VALUES (5000000000, 'b', 1000000, 1e300, 'new')
ALTER TABLE t RENAME COLUMN name TO title
SELECT * FROM t
ALTER TABLE t DROP COLUMN title, DROP IF EXISTS nothing
ALTER TABLE t ADD title text, ALTER id DROP NOT NULL
INSERT INTO t (title) VALUES ('c')
SELECT * FROM t
ALTER TABLE t ADD extra int, ADD title text
SELECT extra FROM t
ALTER TABLE t DROP nothing
ALTER TABLE t RENAME note TO title
ALTER TABLE nothing ADD a int
ALTER TABLE IF EXISTS nothing ADD a int
COMMENT ON TABLE t IS 'it''s ours'
COMMENT ON COLUMN t.id IS 'the key'
SELECT obj_description('t'::regclass, 'pg_class'), col_description('t'::regclass, 1)
COMMENT ON TABLE t IS NULL
COMMENT ON COLUMN t.id IS NULL
SELECT obj_description('t'::regclass, 'pg_class'), col_description('t'::regclass, 1)
CREATE INDEX by_id ON t (id)
CREATE TABLE u (a int)
ALTER TABLE t RENAME TO u
ALTER TABLE t RENAME TO v
CREATE SCHEMA extra
ALTER TABLE v SET SCHEMA extra
SELECT count(*) FROM extra.v
SELECT count(*) FROM v

-- in transactions
BEGIN
CREATE SCHEMA extra
CREATE TABLE extra.t (a int)
INSERT INTO extra.t VALUES (1)
ALTER TABLE extra.t ADD b text
INSERT INTO extra.t VALUES (2, 'two')
SAVEPOINT s
DROP TABLE extra.t
SELECT count(*) FROM information_schema.tables WHERE table_schema = 'extra'
ROLLBACK TO s
SELECT column_name FROM information_schema.columns WHERE table_schema = 'extra'
UPDATE extra.t SET b = 'one' WHERE a = 1
CREATE TABLE u AS SELECT * FROM extra.t
COMMIT
SELECT * FROM extra.t JOIN u USING (a)
BEGIN
DROP TABLE u
CREATE TABLE u (other date)
ALTER TABLE extra.t RENAME a TO z
ROLLBACK
SELECT * FROM extra.t JOIN u USING (a)
BEGIN
CREATE TABLE fresh AS SELECT a * 10 AS a FROM u
DELETE FROM u WHERE a = 1
ALTER TABLE u RENAME TO backup
ALTER TABLE fresh RENAME TO u
COMMIT
SELECT 'u', a FROM u UNION ALL SELECT 'backup', a FROM backup
ALTER TABLE u RENAME TO x; ALTER TABLE backup RENAME TO u; ALTER TABLE x RENAME TO backup
SELECT * FROM u
DROP TABLE u; CREATE TABLE u (n int); INSERT INTO u VALUES (7)
SELECT * FROM u
CREATE TABLE gone (a int); INSERT INTO gone VALUES (1); SELECT 1 / 0
SELECT * FROM gone

-- views
CREATE TABLE t AS SELECT 1 AS a, 'x' AS b
CREATE VIEW v AS SELECT * FROM t WHERE a > 0
CREATE VIEW w (n) AS SELECT a + 1, b FROM v
ALTER TABLE t ADD c int
SELECT * FROM v, w
CREATE VIEW v AS SELECT 1
CREATE OR REPLACE VIEW t AS SELECT 1
CREATE VIEW broken AS SELECT nothing FROM t
CREATE OR REPLACE VIEW v AS SELECT * FROM t WHERE a > 1
SELECT * FROM v
COMMENT ON VIEW v IS 'narrow'
ALTER VIEW w RENAME TO x
SELECT table_name, table_type, obj_description(table_name::regclass, 'pg_class') FROM information_schema.tables WHERE table_schema = 'shop'
DROP TABLE x
BEGIN
DROP VIEW x, v
CREATE VIEW v AS SELECT 5 AS five
SELECT * FROM v
COMMIT
SELECT * FROM v
SELECT * FROM x

-- temporary tables
CREATE TABLE t AS SELECT i AS a FROM generate_series(1, 3) i
CREATE TEMP TABLE t (a int, b text)
INSERT INTO t VALUES (2, 'two'), (9, 'nine')
SELECT * FROM t JOIN shop.t USING (a)
UPDATE pg_temp.t SET b = upper(b)
MERGE INTO t USING shop.t s ON t.a = s.a WHEN NOT MATCHED THEN INSERT VALUES (s.a, 'new')
DELETE FROM t WHERE a = 9
ALTER TABLE t ADD c date
SELECT * FROM t
SELECT table_type FROM information_schema.tables WHERE table_name = 't'
SELECT relpersistence, relnamespace = pg_my_temp_schema() FROM pg_class WHERE oid = 't'::regclass
BEGIN
TRUNCATE t
CREATE TEMP TABLE brief ON COMMIT DROP AS SELECT 1 AS one
CREATE TEMP TABLE emptied (a int) ON COMMIT DELETE ROWS
INSERT INTO emptied SELECT one FROM brief
SELECT * FROM emptied
INSERT INTO shop.t SELECT a + 10 FROM emptied
COMMIT
SELECT (SELECT count(*) FROM emptied), (SELECT count(*) FROM t), (SELECT max(a) FROM shop.t)
SELECT * FROM brief
BEGIN
DROP TABLE t
SELECT count(*) FROM t
ROLLBACK
SELECT count(*) FROM t
CREATE TEMP TABLE shop.wrong (a int)
SELECT a INTO TEMP picked FROM shop.t WHERE a > 2
CREATE TEMP VIEW seen AS SELECT * FROM picked
SELECT * FROM seen
DISCARD TEMP
SELECT count(*) FROM t
SELECT * FROM seen
CREATE TEMP TABLE t (a int)
DISCARD ALL
SELECT count(*) FROM pg_temp.t

-- as Tableau uses temporary tables
CREATE TABLE orders AS SELECT 'c' || i % 3 AS customer, i AS total FROM generate_series(1, 9) i
CREATE LOCAL TEMPORARY TABLE "#Tableau_5_1A2B_1_Connect_Check" ("COL" INTEGER) ON COMMIT PRESERVE ROWS
DROP TABLE "#Tableau_5_1A2B_1_Connect_Check"
SELECT * INTO TEMPORARY "#Tableau_5_1A2B_2_Connect_Check" FROM (SELECT 1 AS COL) AS CHECKTEMP LIMIT 1
DROP TABLE IF EXISTS "#Tableau_5_1A2B_2_Connect_Check"
CREATE LOCAL TEMPORARY TABLE "#Tableau_5_1A2B_3_Filter" ("customer" TEXT NOT NULL) ON COMMIT PRESERVE ROWS
INSERT INTO "#Tableau_5_1A2B_3_Filter" ("customer") VALUES ('c1'), ('c2')
CREATE INDEX "_tidx_#Tableau_5_1A2B_3_Filter" ON "#Tableau_5_1A2B_3_Filter" ("customer")
SELECT SUM("orders"."total") AS "sum:total:ok" FROM "shop"."orders" "orders" INNER JOIN "#Tableau_5_1A2B_3_Filter" "f" ON ("orders"."customer" = "f"."customer")

-- as migration tools write
CREATE TABLE t (id int, name text)
COMMENT ON COLUMN t.id IS 'the key'
ALTER TABLE t ADD COLUMN k int PRIMARY KEY
INSERT INTO t VALUES (1, 'a', NULL)
INSERT INTO t VALUES (1, 'a', 2)
ALTER TABLE "t" ALTER COLUMN "id" TYPE bigint USING "id"::bigint, ALTER k TYPE bigint USING k
ALTER TABLE t ADD CONSTRAINT u UNIQUE (nothing)
ALTER TABLE t ADD CONSTRAINT u UNIQUE (id, name)
ALTER TABLE t DROP CONSTRAINT IF EXISTS u
CREATE TABLE whole (LIKE t INCLUDING ALL)
CREATE TABLE bare (LIKE t INCLUDING ALL EXCLUDING COMMENTS)
SELECT col_description('whole'::regclass, 1), col_description('bare'::regclass, 1), pg_typeof(id)::text FROM t
