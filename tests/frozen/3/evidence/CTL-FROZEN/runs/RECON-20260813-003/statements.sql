-- source
SELECT COUNT(*) AS tieout_0, COUNT(CASE WHEN ("id" IS NULL) THEN 1 END) AS tieout_1, CAST(SUM("amount") AS STRING) AS tieout_2, 0 AS tieout_3, 0 AS tieout_4, CAST(NULL AS STRING) AS tieout_5, CAST(NULL AS STRING) AS tieout_6, CAST(NULL AS STRING) AS tieout_7 FROM tieout_source_baad33c69f22 WHERE (NOT (("day" >= DATE '1900-01-01' AND "day" < DATE '3000-01-01')) OR "day" IS NULL);

-- source
SELECT "id" AS tieout_c0, IF("day" < DATE '0001-01-01' AND ISFINITE("day"), REPLACE(CAST("day" AS STRING), ' (BC)', '') || ' BC', CAST("day" AS STRING)) AS tieout_c1, CAST("amount" AS BIGINT) AS tieout_c2 FROM tieout_source_baad33c69f22 WHERE (NOT (("day" >= DATE '1900-01-01' AND "day" < DATE '3000-01-01')) OR "day" IS NULL);

-- source
SELECT COUNT(*) FROM tieout_source_baad33c69f22 WHERE (("day" >= DATE '1900-01-01' AND "day" < DATE '3000-01-01')) AND "id" IN (CAST('7' AS STRING));

-- target
SELECT COUNT(*) AS tieout_0, COUNT(CASE WHEN ("id" IS NULL) THEN 1 END) AS tieout_1, CAST(SUM("amount") AS STRING) AS tieout_2, 0 AS tieout_3, 0 AS tieout_4, CAST(NULL AS STRING) AS tieout_5, CAST(NULL AS STRING) AS tieout_6, CAST(NULL AS STRING) AS tieout_7 FROM tieout_target_fa4a98e8a128 WHERE (NOT (("day" >= DATE '1900-01-01' AND "day" < DATE '3000-01-01')) OR "day" IS NULL);

-- target
SELECT "id" AS tieout_c0, IF("day" < DATE '0001-01-01' AND ISFINITE("day"), REPLACE(CAST("day" AS STRING), ' (BC)', '') || ' BC', CAST("day" AS STRING)) AS tieout_c1, CAST("amount" AS BIGINT) AS tieout_c2 FROM tieout_target_fa4a98e8a128 WHERE (NOT (("day" >= DATE '1900-01-01' AND "day" < DATE '3000-01-01')) OR "day" IS NULL);

-- target
SELECT DISTINCT "id" AS tieout_0 FROM tieout_target_fa4a98e8a128 WHERE (("day" >= DATE '1900-01-01' AND "day" < DATE '3000-01-01')) AND ("id") IN (SELECT "id" AS tieout_0 FROM tieout_target_fa4a98e8a128 WHERE (NOT (("day" >= DATE '1900-01-01' AND "day" < DATE '3000-01-01')) OR "day" IS NULL)) LIMIT 50001;

