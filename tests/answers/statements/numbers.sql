-- Arithmetic, rounding and casts. A `::text` checks the exact digits.
SELECT 7 / 2, -7 / 2, 7 % -2, -7 % 2, 7 / 2.0, 7.0 / 2, 2 ^ 3, 2 + 3 * 4, -2 ^ 2, 1e3, .5, 5.
SELECT id, i / 2, i % 3, big / 7, big % 7, -i FROM shop.edges ORDER BY id
SELECT i + 1 FROM shop.edges
SELECT big + 1 FROM shop.edges
SELECT i * 2 FROM shop.edges
SELECT id, i::bigint * 2, i + 1::bigint, i + 0.5, i * 1.5::float8 FROM shop.edges ORDER BY id
SELECT 1 / i FROM shop.edges
SELECT 1 % i FROM shop.edges
SELECT 1 / n FROM shop.edges
SELECT 1 % n FROM shop.edges
SELECT 1 / f FROM shop.edges
SELECT id, 1 / nullif(i, 0), CASE WHEN n <> 0 THEN 1 / n END FROM shop.edges ORDER BY id
SELECT id, (n + 1)::text, (n * n)::text, (n - 0.00001)::text, (n % 0.3)::text, (-n)::text, abs(n)::text FROM shop.edges ORDER BY id
SELECT id, (wide + n)::text, (wide * 2)::text, (wide - wide)::text FROM shop.edges ORDER BY id
SELECT id, n / 3, wide / 7, i / 3.0, n / 0.001 FROM shop.edges ORDER BY id
SELECT id, n::int, n::bigint, n::float8, n::numeric(10,2)::text, n::numeric::text, n::real FROM shop.edges ORDER BY id
SELECT id, f::bigint, f::numeric, f::numeric(20,1)::text FROM shop.edges WHERE id < 6 ORDER BY id
SELECT id, r::int, r::numeric, r::float8, r + 1, r * r, r + 0.5 FROM shop.edges ORDER BY id
SELECT f::int FROM shop.edges WHERE id = 4
SELECT f::int FROM shop.edges WHERE id = 6
SELECT n::numeric(3,1) FROM shop.edges
SELECT i::smallint FROM shop.edges
SELECT big::int FROM shop.edges
SELECT id, round(n)::text, round(n, 2)::text, round(n, 5)::text, round(n, -1)::text FROM shop.edges ORDER BY id
SELECT id, trunc(n)::text, trunc(n, 2)::text, trunc(n, -1)::text, ceil(n)::text, floor(n)::text, sign(n) FROM shop.edges ORDER BY id
SELECT id, round(f), ceil(f), floor(f), trunc(f), abs(f) FROM shop.edges ORDER BY id
SELECT id, round(i), ceil(i), floor(i), abs(i), sign(i), round(i, 1)::text FROM shop.edges ORDER BY id
SELECT round(weight, 1) FROM shop.orders
SELECT id, round(weight::numeric, 1)::text, round(weight), round(total / 7, 2)::text, trunc(total / 7, 1)::text FROM shop.orders WHERE id < 200 ORDER BY id
SELECT id, round(total / nullif(quantity, 0), 2)::text, floor(total / 3)::text, ceil(total / 0.07)::text, (total / 2)::int FROM shop.orders ORDER BY id
SELECT id, round(total, quantity % 3) FROM shop.orders WHERE id < 30 ORDER BY id
SELECT status, round(avg(total), 2)::text, round(100.0 * count(*) / sum(count(*)) OVER (), 1)::text FROM shop.orders GROUP BY 1 ORDER BY 1
SELECT sum(total)::text, sum(total * total * total)::text, sum(quantity), sum(id)::text, sum(weight), sum(total * quantity)::text FROM shop.orders
SELECT sum(big)::text, sum(wide)::text, avg(big), avg(n), sum(i), avg(i), avg(r) FROM shop.edges
SELECT sum(n * n * n)::text FROM shop.edges
SELECT count(*) FROM shop.orders WHERE total / 10 = 12.5 OR total / 3 > 299.99
SELECT count(DISTINCT total / 7), count(DISTINCT (total * 3) / 21) FROM shop.orders
SELECT quantity / 3.0, count(*) FROM shop.orders GROUP BY 1 ORDER BY 1
SELECT id, f > 1, f < 1, f = f, f >= 'nan', f <> 'nan', f BETWEEN -1 AND 1 FROM shop.edges ORDER BY id
SELECT id FROM shop.edges WHERE f > 1 ORDER BY id
SELECT id FROM shop.edges WHERE f < 1 ORDER BY id
SELECT id FROM shop.edges WHERE f = 'NaN'
SELECT min(f), max(f), count(DISTINCT f) FROM shop.edges
SELECT f FROM shop.edges ORDER BY f DESC
SELECT id, f::text, r::text FROM shop.edges ORDER BY id
SELECT id, r = 0.1, r > 0.1, r = '0.1', r = 0.1::real FROM shop.edges ORDER BY id
SELECT id, wide > n, wide = 1.5, big > 9007199254740992, big = 9007199254740993.0, i IN (1, 7.0, 2.5) FROM shop.edges ORDER BY id
SELECT sum(wide) > sum(big), sum(total)::numeric(38,2) = 1.000001 FROM shop.edges, (SELECT 1.00 AS total) t
SELECT id, sqrt(weight), ln(weight), log(weight), exp(weight / 100), power(weight, 1.5), cbrt(weight) FROM shop.orders WHERE id < 15 ORDER BY id
SELECT id, sqrt(abs(total)), ln(abs(total)), log(2, abs(total)), power(total, 2), total ^ 2, quantity ^ 2 FROM shop.orders WHERE id < 15 ORDER BY id
SELECT sqrt(n) FROM shop.edges
SELECT ln(i) FROM shop.edges
SELECT power(n, 0.5) FROM shop.edges
SELECT power(i, -1) FROM shop.edges
SELECT exp(f) FROM shop.edges WHERE id = 4
SELECT power(f, 30) FROM shop.edges WHERE id = 4
SELECT acos(n) FROM shop.edges
SELECT id, sin(weight), cos(weight), atan2(weight, quantity), degrees(weight), radians(weight), pi() FROM shop.orders WHERE id < 6 ORDER BY id
SELECT id, mod(quantity, 4), mod(total, 7)::text, div(total, 7)::text, gcd(quantity, 8), lcm(quantity, 8) FROM shop.orders WHERE id < 20 ORDER BY id
SELECT id, i & 5, i | 8, i # 3 FROM shop.edges ORDER BY id
SELECT id, i << 1, i >> 1, big >> 3 FROM shop.edges ORDER BY id
SELECT width_bucket(weight, 0, 100, 7), width_bucket(total, 900, 0, 4), count(*) FROM shop.orders GROUP BY 1, 2 ORDER BY 1, 2
SELECT id, greatest(i, n), least(i, n, NULL), greatest(f, 1), least(f, 1), coalesce(n, 0), nullif(n, 0.5), coalesce(i, big) FROM shop.edges ORDER BY id
SELECT -2147483648, 2147483648, -9223372036854775808, 9223372036854775808, 0.1 + 0.2, 1.10 * 2.0, 1e-3, 1.5e2
SELECT '12'::int + '3', '1.50'::numeric::text, '1e2'::float8, ' 7 '::bigint, 1 + '2', 1.5 + '1.005', 'NaN'::float8, '-Infinity'::real
SELECT '1.5'::int
SELECT 'abc'::numeric
SELECT '99999'::smallint
SELECT s::int FROM shop.edges
SELECT id, (id::text || '0')::int, (id || '.25')::numeric, (id || '.255')::numeric(5,2)::text, (id || 'e2')::float8, (' ' || id)::int FROM shop.edges ORDER BY id
SELECT (id || '.5')::int FROM shop.edges
SELECT id, b::int, i::boolean, (id % 2)::text::boolean FROM shop.edges ORDER BY id
SELECT id, to_char(total, '9,999.99'), to_char(total, 'FM9,990.00'), to_char(quantity, '000'), to_char(total, 'FM999.9'), to_char(-total, 'S999D99') FROM shop.orders WHERE id < 40 ORDER BY id
SELECT id, to_char(n, '9.99'), to_char(n, '0.0'), to_char(n, '999PR'), to_char(n, '99MI'), to_char(n, 'FM90.00%'), to_char(n, '$999G999D00') FROM shop.edges ORDER BY id
SELECT to_number('1,234.50', '9,999.99'), to_number('-12', 'S99'), to_hex(255), to_hex(-1), factorial(20)
SELECT 1::smallint + 1::smallint, 1::smallint + 1, 1::real + 1::real, 1::real + 1, 1::real + 1.0, pg_typeof(1.0), pg_typeof(1::real * 2)
SELECT count(*) FROM shop.orders WHERE random() < 2 AND floor(random() * 10) < 10
SELECT count(*) FROM shop.orders WHERE random() * interval '90 minutes' > interval '91 minutes'
SELECT count(c), count(DISTINCT c) FROM (SELECT CASE floor(random() * 3) WHEN 0 THEN status WHEN 1 THEN status WHEN 2 THEN status END AS c FROM shop.orders) t
SELECT DISTINCT CASE (random() * 2)::int WHEN 0 THEN 'a' WHEN 1 THEN 'b' WHEN 2 THEN 'c' END FROM shop.orders ORDER BY 1
SELECT DISTINCT nullif(floor(random() * 2), 0) FROM shop.orders ORDER BY 1
SELECT status, CASE floor(random()) WHEN 0 THEN status END, nullif(floor(max(random())), 1) FROM shop.orders GROUP BY 1 ORDER BY 1
SELECT count(*) FROM shop.orders WHERE floor(random() * 2) <> ALL (ARRAY[0, 1])
SELECT count(*), bool_and(length((DATE '2024-01-01' + (random() * 365)::int)::text) = 10), max((random() * 9)::int::text::int) FROM shop.orders
SELECT cardinality(array_agg(random() ORDER BY random())), count(DISTINCT (random() < 0.5)::text) FROM shop.orders
SELECT 1 + true
SELECT id + name FROM shop.users
SELECT count(DISTINCT r), count(DISTINCT s) FROM (SELECT generate_series(1, 500), id + random() AS r, (ARRAY['a', 'b'])[1 + floor(random() * 2)::int] AS s FROM shop.users WHERE id = 1) t
SELECT count(DISTINCT n) FROM (SELECT id, unnest(ARRAY[random()]) AS n FROM shop.orders WHERE id < 9) t
SELECT nullif(generate_series(1, 2) + floor(random()), 1), CASE WHEN random() > 2 THEN 1 / (id - id) END FROM shop.users WHERE id = 1 ORDER BY 1
SELECT floor(random()), generate_series(1, 2), count(*) + floor(random()) FROM shop.orders GROUP BY 1 ORDER BY 2
SELECT min(t) >= '2024-01-01', max(t) < '2024-01-04', count(DISTINCT t) > 2000 FROM (SELECT TIMESTAMP '2024-01-01' + random() * interval '3 days' AS t FROM shop.orders) x
