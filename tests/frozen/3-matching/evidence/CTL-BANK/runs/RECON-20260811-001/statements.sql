-- source
SELECT COUNT(*) AS tieout_0, COUNT(CASE WHEN ("id" IS NULL) THEN 1 END) AS tieout_1, CAST(SUM("amount") AS STRING) AS tieout_2, 0 AS tieout_3, 0 AS tieout_4, CAST(NULL AS STRING) AS tieout_5, CAST(NULL AS STRING) AS tieout_6, CAST(NULL AS STRING) AS tieout_7 FROM tieout_source_f4c9003ed7db WHERE (("day" >= DATE '2026-08-10' AND "day" < DATE '2026-08-11'));

-- source
SELECT "id" AS tieout_c0, IF("day" < DATE '0001-01-01' AND ISFINITE("day"), REPLACE(CAST("day" AS STRING), ' (BC)', '') || ' BC', CAST("day" AS STRING)) AS tieout_c1, CAST("amount" AS BIGINT) AS tieout_c2, "reference" AS tieout_c3 FROM tieout_source_f4c9003ed7db WHERE (("day" >= DATE '2026-08-10' AND "day" < DATE '2026-08-11'));

-- source
SELECT DISTINCT "id" AS tieout_0 FROM tieout_source_f4c9003ed7db WHERE (NOT (("day" >= DATE '2026-08-10' AND "day" < DATE '2026-08-11')) OR "day" IS NULL) AND ("id") IN (SELECT "id" AS tieout_0 FROM tieout_source_f4c9003ed7db WHERE (("day" >= DATE '2026-08-10' AND "day" < DATE '2026-08-11'))) LIMIT 50001;

-- source
SELECT COUNT(*) AS tieout_0, COUNT(CASE WHEN ("id" IS NULL) THEN 1 END) AS tieout_1, CAST(SUM("amount") AS STRING) AS tieout_2, 0 AS tieout_3, 0 AS tieout_4, CAST(NULL AS STRING) AS tieout_5, CAST(NULL AS STRING) AS tieout_6, CAST(NULL AS STRING) AS tieout_7 FROM tieout_source_f4c9003ed7db WHERE (("day" >= DATE '2026-08-08' AND "day" < DATE '2026-08-10') OR ("day" >= DATE '2026-08-11' AND "day" < DATE '2026-08-13'));

-- target
SELECT COUNT(*) AS tieout_0, COUNT(CASE WHEN ("id" IS NULL) THEN 1 END) AS tieout_1, CAST(SUM("amount") AS STRING) AS tieout_2, 0 AS tieout_3, 0 AS tieout_4, CAST(NULL AS STRING) AS tieout_5, CAST(NULL AS STRING) AS tieout_6, CAST(NULL AS STRING) AS tieout_7 FROM tieout_target_b87cbc3202be WHERE (("day" >= DATE '2026-08-10' AND "day" < DATE '2026-08-11'));

-- target
SELECT "id" AS tieout_c0, IF("day" < DATE '0001-01-01' AND ISFINITE("day"), REPLACE(CAST("day" AS STRING), ' (BC)', '') || ' BC', CAST("day" AS STRING)) AS tieout_c1, CAST("amount" AS BIGINT) AS tieout_c2, "reference" AS tieout_c3 FROM tieout_target_b87cbc3202be WHERE (("day" >= DATE '2026-08-10' AND "day" < DATE '2026-08-11'));

-- target
SELECT DISTINCT "id" AS tieout_0 FROM tieout_target_b87cbc3202be WHERE (NOT (("day" >= DATE '2026-08-10' AND "day" < DATE '2026-08-11')) OR "day" IS NULL) AND ("id") IN (SELECT "id" AS tieout_0 FROM tieout_target_b87cbc3202be WHERE (("day" >= DATE '2026-08-10' AND "day" < DATE '2026-08-11'))) LIMIT 50001;

-- target
SELECT COUNT(*) AS tieout_0, COUNT(CASE WHEN ("id" IS NULL) THEN 1 END) AS tieout_1, CAST(SUM("amount") AS STRING) AS tieout_2, 0 AS tieout_3, 0 AS tieout_4, CAST(NULL AS STRING) AS tieout_5, CAST(NULL AS STRING) AS tieout_6, CAST(NULL AS STRING) AS tieout_7 FROM tieout_target_b87cbc3202be WHERE (("day" >= DATE '2026-08-08' AND "day" < DATE '2026-08-10') OR ("day" >= DATE '2026-08-11' AND "day" < DATE '2026-08-13'));

