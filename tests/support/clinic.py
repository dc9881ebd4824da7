"""A small production with awkward types and names. Every private value holds `secret` or 777."""

SCHEMA = """
CREATE EXTENSION citext;
CREATE SCHEMA "Billing";
CREATE TYPE state AS ENUM ('booked', 'seen', 'missed');
CREATE DOMAIN age AS int CHECK (VALUE >= 0);
CREATE DOMAIN address AS text CHECK (VALUE LIKE '%@%');
CREATE TYPE names AS RANGE (subtype = text);
CREATE TYPE pair AS (a text, b int);
CREATE TABLE patients (
    id int PRIMARY KEY, email address UNIQUE, nick citext, ward varchar(8), sex char(1), age age,
    token uuid, photo bytea, host inet, tags text[], codes int[], chart jsonb, words tsvector,
    shelf names, couple pair, "odd 'name%" text
);
CREATE INDEX ON patients (lower(email));
CREATE INDEX ON patients (((chart ->> 'pin')::bigint));
CREATE INDEX ON patients (upper(ward));
CREATE INDEX ON patients (age) WHERE email <> 'secret@example.org';
CREATE INDEX ON patients USING gin (tags);
CREATE INDEX ON patients USING gin (words);
CREATE STATISTICS who ON ward, nick FROM patients;
CREATE STATISTICS where_from ON sex, split_part(email, '@', 2), (age / 10) FROM patients;
CREATE TABLE doctors (id int PRIMARY KEY, name text);
CREATE TABLE visits (
    gone int, id bigint, patient int, state state, room int, day date, stay daterange, note text
) PARTITION BY RANGE (id);
ALTER TABLE visits DROP COLUMN gone;
CREATE TABLE visits_1 PARTITION OF visits FOR VALUES FROM (0) TO (9000);
CREATE TABLE visits_2 PARTITION OF visits FOR VALUES FROM (9000) TO (MAXVALUE);
CREATE INDEX visits_patient ON visits (patient);
CREATE INDEX visits_state ON visits (state);
CREATE STATISTICS rooms ON state, room FROM visits_1;
CREATE TABLE "Billing"."Bills" (id int PRIMARY KEY, paid bool, amount numeric);
CREATE TABLE "Billing".old_bills () INHERITS ("Billing"."Bills");
CREATE MATERIALIZED VIEW ages AS SELECT age, count(*) FROM patients GROUP BY 1;
"""
FILL = """
INSERT INTO patients
SELECT i * 2, 'secret' || i || '@secret' || i % 3 || '.org', 'secret' || i % 3,
    CASE WHEN i < 100 THEN 'secret' WHEN i % 2 = 0 THEN 'east' ELSE 'west' END,
    chr(102 + i % 2 * 7), i % 90, ('77777777-0000-0000-0000-00000000000' || i % 3)::uuid,
    ('\\x777777' || i % 3 || '0')::bytea, ('7777::' || i % 3)::inet,
    ARRAY['secret', 'secret' || i % 400],
    ARRAY[77777 + i % 3], jsonb_build_object('pin', 777770 + i % 3),
    ('secret secret' || i % 300)::tsvector, names('secret', 'secret' || i % 3),
    ('secret', i % 3)::pair, 'secret' || i % 51
FROM generate_series(1, 6000) i;
INSERT INTO doctors SELECT i, 'secret' || i % 10 FROM generate_series(1, 40) i;
INSERT INTO visits
SELECT i, i % 6000,
    CASE WHEN i % 100 = 0 THEN 'missed' WHEN i % 2 = 0 THEN 'seen' ELSE 'booked' END::state,
    i % 2, date '2024-01-01' + i / 50,
    daterange(date '2024-01-01' + i / 50, date '2024-01-03' + i / 50),
    'secret' || CASE WHEN i < 9000 THEN i % 30 ELSE 30 + i % 30 END
FROM generate_series(1, 18000) i;
INSERT INTO "Billing"."Bills" SELECT i, i % 9 = 0, i / 3.0 FROM generate_series(1, 3000) i;
INSERT INTO "Billing".old_bills SELECT i, true, 1 FROM generate_series(1, 3000) i;
REFRESH MATERIALIZED VIEW ages;
ALTER DATABASE shop SET random_page_cost = 1.1;
VACUUM ANALYZE;
"""
QUERIES = {
    "by_email": "SELECT * FROM patients WHERE email = 'secret7@secret1.org'",
    "by_lower": "SELECT * FROM patients WHERE lower(email) > 'secret55'",
    "by_pin": "SELECT * FROM patients WHERE (chart ->> 'pin')::bigint = 777770",
    "by_ward": "SELECT * FROM patients WHERE ward > 'f' AND age < 20",
    "by_tag": "SELECT id FROM patients WHERE tags @> '{secret}'",
    "by_word": "SELECT id FROM patients WHERE words @@ 'secret7'",
    "by_token": "SELECT id FROM patients WHERE token < '77777777-0000-0000-0000-000000000001'",
    "by_host": "SELECT id FROM patients WHERE host << '7777::/64' AND nick = 'SECRET1'",
    "by_origin": "SELECT id FROM patients WHERE sex = 'f' AND age / 10 = 2"
    " AND split_part(email, '@', 2) = 'secret1.org'",
    "grouped": "SELECT ward, nick, count(*) FROM patients GROUP BY 1, 2",
    "missed": "SELECT * FROM visits WHERE state = 'missed'",
    "seen": "SELECT * FROM visits WHERE state = 'seen'",
    "rooms": "SELECT * FROM visits_1 WHERE state = 'seen' AND room = 0",
    "joined": "SELECT 1 FROM visits v JOIN patients p ON p.id = v.patient"
    " WHERE v.day > '2024-12-20'",
    "bills": 'SELECT paid, count(*) FROM "Billing"."Bills" WHERE amount > 700 GROUP BY 1',
    "ages": "SELECT * FROM ages WHERE age < 9",
}
