# Queries that once failed on workers, each with the settings, the number of workers and the files that brought it out.
# test_worker_regressions.py runs them. The expected rows come from DuckDB.
#
# A row of a file is [id, k, g, s, v]. A Parquet file has one row group unless it has `row_group_size`, and declares
# that it is in the order of `id` if it is `sorted`.

# The sort below a window left out a key that equals another, which a worker above the shuffle could not know.
- name: window above a shuffle
  sql: >-
    SELECT * FROM (SELECT l.id, r.k, r.g, r.s, l.v FROM (SELECT * FROM (SELECT id_ AS id, k_ AS k, g_ AS g, s_ AS s, v_
    AS v FROM (SELECT count(*) OVER (PARTITION BY k) AS id_, k AS k_, g AS g_, s AS s_, (lag(v) OVER (ORDER BY k DESC,
    v, id, g, s NULLS FIRST)::BIGINT)::BIGINT AS v_ FROM (SELECT id, k, g, s, v FROM t9) t WHERE t.k = t.g)) l WHERE
    (l.id IN (1, 2, 5) OR l.s LIKE 'a%') OR EXISTS (SELECT 1 FROM (SELECT l.id, l.k, l.g, l.s, l.v FROM (SELECT id, k,
    g, s, v FROM t10) l LEFT ANTI JOIN (SELECT id, k, g, s, v FROM t2) r ON l.id = r.id AND l.s = 'b') r WHERE l.k =
    r.g)) l INNER JOIN (SELECT id, k, g, s, v FROM t8) r ON l.v = r.v AND (l.k IN (1, 2, 5) OR l.s LIKE 'a%')) t ORDER
    BY id NULLS FIRST, s, v DESC, g DESC, k
  rows: [
    [2, null, null, null, 12],
  ]
  workers: 3
  settings:
    datafusion.execution.target_partitions: 4
    datafusion.execution.batch_size: 7
    datafusion.execution.parquet.pushdown_filters: true
    datafusion.optimizer.hash_join_single_partition_threshold: 1048576
    datafusion.optimizer.hash_join_single_partition_threshold_rows: 0
    datafusion.optimizer.prefer_existing_sort: false
    datafusion.optimizer.prefer_hash_join: true
    datafusion.optimizer.repartition_file_min_size: 1
  tables:
    - name: t2
      format: parquet
      files:
        - {path: 0.parquet, rows: []}
        - path: 1.parquet
          rows: [
            [0, 1, 3, "é,", 6], [1, 1, null, "a", 48], [2, 1, 0, "a\nb", 46], [3, 6, 3, "é,", 6], [4, 1, 2, "é,", 4],
          ]
        - path: 2.parquet
          rows: [
            [5, 7, 0, "a\nb", 45], [6, 1, 0, "é,", 10], [7, 1, 1, "a text of more than twelve bytes", 12],
          ]
        - path: 3.parquet
          row_group_size: 4
          rows: [
            [8, 1, 1, "é,", null], [9, 1, null, "b", 21], [10, 1, 1, "b", 33], [11, 1, 2, null, 32],
            [12, 1, 1, "é,", 18], [13, null, 2, "a\nb", null], [14, 1, 0, "b", 34],
            [15, null, 2, "a text of more than twelve bytes", 22], [16, 1, 3, "a\nb", 34], [17, 12, 2, "a\nb", 13],
            [18, 1, null, "a\nb", 0], [19, 1, 0, null, 29],
          ]
        - {path: 4.parquet, rows: []}
        - {path: 5.parquet, rows: []}
    - name: t8
      format: csv
      files:
        - path: 0.csv
          rows: [
            [0, null, 2, null, 47], [1, null, null, null, null], [2, 9, null, "a", 10], [3, 13, null, "b", null],
            [4, null, 2, null, 30], [5, null, 0, null, null], [6, null, null, null, 39],
            [7, 15, 2, "a text of more than twelve bytes", null], [8, 17, null, "a\nb", 6], [9, null, 3, null, 26],
            [10, null, null, null, null], [11, 12, null, null, 9], [12, null, 1, "b", null], [13, 5, 0, "a\nb", -3],
            [14, null, null, null, 38], [15, 13, null, null, null], [16, 4, 0, "é,", null], [17, 6, null, "a", 49],
            [18, null, 1, "a\nb", 10], [19, null, null, null, 26],
            [20, null, 1, "a text of more than twelve bytes", null],
            [21, 5, 1, "a text of more than twelve bytes", null], [22, null, 3, "b", null], [23, 8, null, "a\nb", null],
            [24, null, 3, null, 30], [25, null, null, null, 12], [26, 4, 0, "a", null], [27, 13, 3, null, 8],
            [28, null, 0, "a text of more than twelve bytes", 22], [29, null, null, null, 2], [30, 16, null, "é,", 36],
          ]
        - path: 1.csv
          rows: [
            [31, 5, 1, null, null], [32, 5, 0, null, 19], [33, null, 1, null, null], [34, 14, 3, "b", null],
            [35, null, 3, null, 9], [36, 1, 0, null, -2], [37, 2, null, null, 43], [38, null, null, null, 29],
            [39, 8, 0, null, null], [40, 1, null, "a", 2], [41, 16, 1, "b", null], [42, null, null, "a\nb", null],
            [43, null, 0, null, null], [44, 11, 2, "a text of more than twelve bytes", null], [45, 16, 3, null, null],
            [46, null, 0, null, null], [47, 1, 0, null, null], [48, 7, 2, "a", null], [49, 14, null, null, 42],
            [50, 1, 0, null, null], [51, null, 1, "a\nb", 20], [52, null, null, null, 44], [53, 14, 1, "é,", null],
            [54, null, 2, null, 15], [55, null, 2, null, 43],
          ]
        - path: 2.csv
          rows: [
            [56, null, 1, "a text of more than twelve bytes", 38],
            [57, 7, null, "a text of more than twelve bytes", null], [58, 14, 3, null, -4], [59, null, null, null, 40],
          ]
    - name: t9
      format: csv
      files:
        - path: 0.csv
          rows: [
            [0, 1, 2, "b", 22], [1, 15, 0, null, null], [3, 12, null, null, 14], [4, null, 1, "a\nb", null],
            [5, null, 2, "a text of more than twelve bytes", 5], [7, null, 1, "a text of more than twelve bytes", 39],
            [8, null, null, null, 26], [9, null, 2, "a", null],
            [10, null, null, "a text of more than twelve bytes", null], [14, 9, null, null, 36],
            [15, null, 2, "a", null], [16, 3, 0, "a\nb", 6], [17, 8, null, null, null], [18, 16, null, null, null],
            [19, null, 2, "a", null], [20, 1, 1, "a", 7], [21, 2, 2, "a", 3],
          ]
        - path: 1.csv
          rows: [
            [2, 7, null, null, 14], [6, 8, null, null, null], [11, 12, 1, null, 11], [12, 1, null, null, 11],
            [13, 16, null, "a", null], [22, 1, 1, "b", 20], [23, 2, 2, "b", 12],
          ]
        - {path: 2.csv, rows: []}
    - name: t10
      format: parquet
      files:
        - path: 0.parquet
          sorted: true
          rows: [
            [0, 1, null, "a\nb", 12], [1, null, 3, "b", null], [2, 1, null, null, null], [3, 1, 3, null, null],
            [4, 1, null, null, null], [5, null, 0, "b", null], [6, 1, null, null, 46], [7, null, 3, null, null],
            [8, null, null, "b", 46], [9, null, null, null, -4], [10, 1, 3, null, null], [11, 1, null, null, null],
            [12, 1, 3, "a", -2], [13, null, null, null, null], [14, null, null, null, null], [15, null, 0, null, null],
            [16, null, 2, null, 47], [17, null, 1, null, 3], [18, 1, null, null, null], [19, 1, null, "b", 32],
            [20, null, null, null, 46], [21, null, null, null, 49], [22, null, 1, "é,", 35], [23, null, 2, null, 8],
            [24, 1, 3, "b", 17], [25, null, null, null, null], [26, null, null, null, 18], [27, null, 2, "é,", null],
            [28, null, null, null, null], [29, 1, null, null, null], [30, 1, 1, null, null], [31, null, null, null, 29],
            [32, 1, null, "a", null], [33, null, null, null, null], [34, 1, 2, null, null],
            [35, null, 0, "a text of more than twelve bytes", null], [36, null, 2, null, null], [37, 1, null, "é,", 22],
            [38, 4, 2, null, 23], [39, 1, null, "a text of more than twelve bytes", null], [40, 1, 2, null, null],
            [41, 1, null, "a\nb", null], [42, null, 0, null, null], [43, 1, 2, null, null], [44, 1, null, null, null],
            [45, null, null, "a\nb", -5], [46, 1, null, "a", 18], [47, 1, null, null, 37], [48, 4, null, "a\nb", 12],
            [49, 1, 3, "b", 44], [50, 1, null, "b", 1], [51, null, 0, "é,", 27], [52, 1, 2, null, null],
            [53, null, 3, null, null], [54, 1, 1, "a\nb", 10], [55, 1, 2, "a\nb", 40], [56, 1, null, null, null],
            [57, 1, 0, "b", 27], [58, null, 3, null, null], [59, 1, null, null, 36],
          ]

# The sort below a window left out a constant key, which the coordinator could not know of rows from the workers.
- name: window on the coordinator
  sql: >-
    SELECT * FROM (SELECT id_ AS id, k_ AS k, g_ AS g, s_ AS s, v_ AS v FROM (SELECT count(*) OVER (PARTITION BY id) AS
    id_, k AS k_, g AS g_, s AS s_, (count(*) FILTER (WHERE v > 2) OVER ())::BIGINT AS v_ FROM (SELECT r.id, r.k, l.g,
    r.s, l.v FROM (SELECT r.id, r.k, r.g, r.s, r.v FROM (SELECT id, k, g, s, v FROM t6) l RIGHT ANTI JOIN (SELECT id, k,
    g, s, v FROM t0) r ON l.v = r.v) l CROSS JOIN (SELECT * FROM (SELECT id, k, g, s, v FROM t0) l UNION SELECT * FROM
    (SELECT id, k, g, s, v FROM t2) r) r) t WHERE t.id = 1)) t ORDER BY s DESC, g DESC, k, v DESC, id DESC LIMIT 5
    OFFSET 3
  rows: [
    [4, 1, 1, "a", 0],
  ]
  workers: 4
  settings:
    datafusion.execution.target_partitions: 4
    datafusion.execution.batch_size: 7
    datafusion.execution.parquet.pushdown_filters: true
    datafusion.optimizer.hash_join_single_partition_threshold: 0
    datafusion.optimizer.hash_join_single_partition_threshold_rows: 0
    datafusion.optimizer.prefer_existing_sort: false
    datafusion.optimizer.prefer_hash_join: true
    datafusion.optimizer.repartition_file_min_size: 1
  tables:
    - name: t0
      format: parquet
      files:
        - {path: 0.parquet, rows: []}
        - {path: 1.parquet, rows: []}
        - path: 2.parquet
          rows: [
            [0, null, 2, null, 0], [1, 1, 1, "a", null],
          ]
    - name: t2
      format: parquet
      files:
        - path: 0.parquet
          row_group_size: 4
          rows: [
            [0, 7, 2, "a text of more than twelve bytes", 16], [1, 1, 3, "é,", 37], [2, 1, 2, "b", 22],
            [3, 1, 1, "b", 19], [4, 5, 3, "a", 22], [5, 1, 2, "é,", 49], [6, 1, 2, "b", 17], [7, 1, 3, "b", null],
            [8, 1, 3, "a\nb", 47], [9, null, null, "a", -4], [10, 1, 0, null, 33],
          ]
        - path: 1.parquet
          rows: [
            [11, 1, 0, "é,", null], [12, null, 0, "a text of more than twelve bytes", 31], [13, 1, 2, "a", 28],
            [14, 1, 3, null, 19], [15, 1, null, "a text of more than twelve bytes", 34],
            [16, 1, 3, "a text of more than twelve bytes", 41], [17, 1, 0, null, null], [18, 1, 0, "a\nb", 36],
            [19, 1, 0, "b", 13],
          ]
    - name: t6
      format: parquet
      files:
        - {path: 0.parquet, rows: []}
        - path: 1.parquet
          rows: [
            [11, 11, 2, null, 24],
          ]
        - path: 2.parquet
          rows: [
            [4, 3, null, "é,", null], [5, 7, 3, "é,", null],
          ]
        - path: 3.parquet
          row_group_size: 4
          rows: [
            [6, 4, null, null, 36], [7, 6, 2, "a text of more than twelve bytes", null], [8, 1, null, "é,", null],
            [13, 7, null, null, null], [17, 8, 2, null, null], [19, 2, 3, "a\nb", null],
          ]
        - path: 4.parquet
          row_group_size: 4
          rows: [
            [0, null, 0, null, null], [3, null, 3, "a", null], [14, 6, null, null, 20],
            [15, 12, 2, "a text of more than twelve bytes", null], [16, null, null, null, 33],
            [18, 8, null, null, null],
          ]
        - path: 5.parquet
          row_group_size: 4
          rows: [
            [1, null, 3, null, null], [2, 18, 2, null, null], [9, 13, 2, null, 15], [10, null, 3, "é,", 10],
            [12, 4, 2, null, null],
          ]

# A DISTINCT that stops early failed on a task's share of the files, which is sorted although the whole is not.
- name: limited distinct over a sorted share
  sql: >-
    SELECT count(*) FROM (SELECT * FROM (SELECT * FROM (SELECT * FROM (SELECT DISTINCT * FROM (SELECT id, k, g, s, v
    FROM t11) t WHERE t.g = t.id) l UNION ALL SELECT * FROM (SELECT id, k, g, s, v FROM t4) r) t WHERE (t.v IN (1, 2, 5)
    OR t.s LIKE 'a%')) t LIMIT 40)
  rows: [
    [7],
  ]
  workers: 4
  settings:
    datafusion.execution.target_partitions: 2
    datafusion.execution.batch_size: 8192
    datafusion.execution.parquet.pushdown_filters: true
    datafusion.optimizer.hash_join_single_partition_threshold: 0
    datafusion.optimizer.hash_join_single_partition_threshold_rows: 0
    datafusion.optimizer.prefer_existing_sort: false
    datafusion.optimizer.prefer_hash_join: true
    datafusion.optimizer.repartition_file_min_size: 1
  tables:
    - name: t4
      format: parquet
      files:
        - {path: 0.parquet, sorted: true, rows: []}
        - {path: 1.parquet, sorted: true, rows: []}
        - path: 2.parquet
          sorted: true
          rows: [
            [0, null, null, null, null], [1, 16, null, null, null], [2, null, 3, "b", 18], [3, 16, 1, null, null],
            [4, null, null, null, null], [5, 4, null, "a text of more than twelve bytes", 46], [6, null, 2, "a\nb", 26],
            [7, 9, null, "a\nb", null], [8, 16, null, "é,", null], [9, 4, null, "a\nb", null],
            [10, null, 1, null, null], [11, 19, 1, "a text of more than twelve bytes", 47], [12, 0, null, "é,", 4],
            [13, null, 0, "a\nb", 17], [14, 6, 2, "é,", null], [15, 13, 0, null, 0], [16, 7, 1, null, 45],
          ]
        - {path: 3.parquet, sorted: true, rows: []}
        - {path: 4.parquet, sorted: true, rows: []}
        - path: 5.parquet
          sorted: true
          rows: [
            [17, 14, 0, "a text of more than twelve bytes", 33], [18, 10, 3, null, null], [19, 10, 1, null, 7],
          ]
    - name: t11
      format: parquet
      files:
        - path: 0.parquet
          sorted: true
          row_group_size: 4
          rows: [
            [0, 4, 0, "b", 37], [1, 19, null, "b", 9], [2, 5, 3, "a\nb", 9], [3, 16, 1, "a\nb", -2],
            [6, 13, 2, "a", 25], [7, 11, 1, "é,", 20], [10, 9, 3, null, 3], [11, 4, 2, "a\nb", 16],
            [18, 14, 2, "b", 18], [19, 3, 0, "a", 10],
          ]
        - path: 1.parquet
          sorted: true
          row_group_size: 4
          rows: [
            [5, 11, 0, "é,", 23], [8, 15, 2, "b", 11], [12, 12, 0, "b", 32], [13, 0, 2, "a", null], [14, 4, 1, "a", 49],
            [15, 16, null, "b", 15], [16, 6, 0, "a text of more than twelve bytes", 8],
          ]
        - path: 2.parquet
          sorted: true
          rows: [
            [4, 18, 3, "a text of more than twelve bytes", null], [9, 0, 1, "b", 42], [17, 18, 0, "a\nb", 8],
          ]

# A grouping key that is constant in the input was taken to be constant in the subtotals too.
- name: rollup
  sql: >-
    SELECT count(*), sum(v), count(DISTINCT k), min(s) FROM (SELECT id_ AS id, k_ AS k, g_ AS g, s_ AS s, v_ AS v FROM
    (SELECT sum(id) FILTER (WHERE t.s = 'b') AS id_, max(id) AS k_, g AS g_, s AS s_, bit_xor(id) AS v_ FROM (SELECT
    r.id, r.k, r.g, r.s, r.v FROM (SELECT r.id, r.k, l.g, l.s, l.v FROM (SELECT id, k, g, s, v FROM t10) l FULL JOIN
    (SELECT id, k, g, s, v FROM t2) r ON l.id = r.id AND l.v < r.v) l RIGHT ANTI JOIN (SELECT DISTINCT * FROM (SELECT
    id, k, g, s, v FROM t5) t WHERE t.s = 'b') r ON l.k = r.k) t GROUP BY ROLLUP (g, s))) t
  rows: [
    [11, 1427, 5, "b"],
  ]
  workers: 3
  settings:
    datafusion.execution.target_partitions: 4
    datafusion.execution.batch_size: 7
    datafusion.execution.parquet.pushdown_filters: true
    datafusion.optimizer.hash_join_single_partition_threshold: 0
    datafusion.optimizer.hash_join_single_partition_threshold_rows: 131072
    datafusion.optimizer.prefer_existing_sort: false
    datafusion.optimizer.prefer_hash_join: true
    datafusion.optimizer.repartition_file_min_size: 1
  tables:
    - name: t2
      format: csv
      files:
        - {path: 0.csv, rows: []}
        - {path: 1.csv, rows: []}
        - {path: 2.csv, rows: []}
        - {path: 3.csv, rows: []}
        - {path: 4.csv, rows: []}
        - {path: 5.csv, rows: []}
    - name: t5
      format: parquet
      partitionBy: [{name: g, type: BIGINT}]
      files:
        - path: g=0/0.parquet
          row_group_size: 4
          rows: [
            [2, 7, 0, "b", 28], [7, null, 0, "a\nb", 23], [11, 18, 0, "a", null], [15, 14, 0, "a", 32],
            [17, 6, 0, "b", 46], [23, null, 0, "a", 27], [26, 14, 0, null, 39], [33, 0, 0, "a", 20],
            [37, 0, 0, "é,", 42], [40, 10, 0, "a text of more than twelve bytes", 30], [48, null, 0, "a", 1],
            [49, 5, 0, "a", 38], [55, null, 0, "é,", null], [57, null, 0, "b", 24], [58, 9, 0, "a", 47],
            [59, 17, 0, "a", 47], [62, 6, 0, null, 11], [63, null, 0, "a text of more than twelve bytes", null],
            [66, 6, 0, "a\nb", null], [69, 12, 0, "a", 12], [74, 5, 0, "b", 8], [77, 6, 0, "é,", 39],
            [84, 8, 0, null, 0], [86, 3, 0, "é,", 31], [87, 4, 0, "a\nb", 12], [89, 7, 0, null, 22],
            [92, 3, 0, "é,", 39], [93, 8, 0, null, 3], [95, 15, 0, "a\nb", 19], [108, null, 0, "b", 47],
            [112, 9, 0, "é,", 16], [116, 5, 0, "é,", 29], [120, 15, 0, "é,", 14], [123, 1, 0, "a", 4],
            [124, 0, 0, null, 35], [132, 13, 0, "é,", 14], [134, null, 0, "a text of more than twelve bytes", null],
            [143, 9, 0, "b", 31], [160, 14, 0, "a\nb", null], [164, 7, 0, "a\nb", 20], [166, 18, 0, "b", 21],
            [169, 3, 0, null, 21], [175, 15, 0, "a\nb", 47], [177, 15, 0, "a text of more than twelve bytes", 46],
            [180, 18, 0, "é,", -4], [181, 8, 0, "a\nb", 29], [187, 3, 0, "b", 43], [189, 0, 0, "é,", 3],
            [190, 10, 0, "a\nb", 26], [196, null, 0, "a", 28], [197, 15, 0, "b", 42],
          ]
        - path: g=1/0.parquet
          row_group_size: 4
          rows: [
            [0, 0, 1, "b", 9], [4, 17, 1, "a\nb", 40], [5, 19, 1, "a text of more than twelve bytes", 13],
            [8, null, 1, "a", 29], [10, 2, 1, "é,", 23], [14, 11, 1, "é,", 5], [38, 6, 1, "a", 7],
            [41, 18, 1, null, -4], [43, 17, 1, "a text of more than twelve bytes", 38], [44, 6, 1, "é,", 48],
            [46, 2, 1, "é,", 20], [53, 8, 1, "é,", null], [64, 8, 1, "b", 14], [68, 8, 1, "é,", 1], [76, 3, 1, null, 6],
            [94, 11, 1, null, 21], [97, 7, 1, "a", null], [98, 4, 1, "a", 31],
            [110, 7, 1, "a text of more than twelve bytes", 34], [119, 7, 1, "a", 33],
            [122, 5, 1, "a text of more than twelve bytes", 27], [130, 0, 1, "a\nb", 14], [133, 3, 1, "b", 44],
            [135, 12, 1, "a text of more than twelve bytes", 3], [136, 12, 1, "é,", 19], [139, 13, 1, "a\nb", 38],
            [140, 8, 1, "a\nb", 33], [142, 17, 1, "a", 28], [145, 13, 1, "a text of more than twelve bytes", null],
            [146, 8, 1, "é,", null], [148, 2, 1, "b", 36], [162, 0, 1, "a\nb", 37], [163, 15, 1, "é,", 46],
            [165, 5, 1, "a", 36], [171, 19, 1, null, 12], [172, 12, 1, "a", 42], [174, 0, 1, "é,", 14],
            [185, 11, 1, "a\nb", 21], [192, 9, 1, "a text of more than twelve bytes", 10], [194, 15, 1, "a", 9],
          ]
        - path: g=2/0.parquet
          rows: [
            [1, 10, 2, "a\nb", 9], [3, 10, 2, "a\nb", 0], [12, 4, 2, "é,", 25],
            [13, 3, 2, "a text of more than twelve bytes", 26], [19, 1, 2, "a", 18], [27, 7, 2, null, 49],
            [30, null, 2, "a\nb", -2], [31, 0, 2, "a\nb", 44], [39, 3, 2, "é,", 2], [42, 13, 2, "a", 46],
            [45, 1, 2, "b", null], [51, 15, 2, "a text of more than twelve bytes", 10], [60, 2, 2, "é,", 8],
            [61, 4, 2, "b", 5], [67, 18, 2, "a", 5], [70, 13, 2, null, 30],
            [72, 16, 2, "a text of more than twelve bytes", 20], [73, 1, 2, "a", 41], [81, 7, 2, "a", 37],
            [88, 0, 2, "é,", null], [101, 13, 2, "b", 33], [103, 5, 2, "a text of more than twelve bytes", 24],
            [104, 1, 2, "é,", 12], [105, 8, 2, "a", 3], [111, 13, 2, "a\nb", 41], [118, 16, 2, "b", null],
            [121, 8, 2, "a text of more than twelve bytes", 42], [125, 2, 2, "a\nb", 12], [137, 4, 2, "a\nb", null],
            [138, 8, 2, null, null], [141, 16, 2, "é,", 19], [144, 6, 2, null, null], [147, 0, 2, null, 41],
            [149, 13, 2, null, null], [150, 10, 2, "a", 24], [151, 17, 2, "a\nb", 17], [152, 12, 2, "é,", -5],
            [154, 9, 2, "é,", 13], [155, 18, 2, "é,", null], [158, 18, 2, null, 0], [159, null, 2, "é,", 4],
            [161, null, 2, "b", null], [167, 14, 2, "a text of more than twelve bytes", 45], [170, 1, 2, "a\nb", 2],
            [178, 7, 2, "é,", 42], [182, null, 2, "a text of more than twelve bytes", 27], [184, 11, 2, "a", 47],
            [195, 19, 2, "a\nb", 36], [198, 16, 2, "a\nb", -2],
          ]
        - path: g=3/0.parquet
          row_group_size: 4
          rows: [
            [6, 15, 3, "é,", 24], [16, 4, 3, "a text of more than twelve bytes", 16], [18, 11, 3, "a\nb", 18],
            [22, null, 3, "é,", 23], [24, 14, 3, "a", 14], [25, 2, 3, "a text of more than twelve bytes", 25],
            [28, null, 3, null, 43], [32, 2, 3, "é,", 28], [35, 19, 3, "b", 10], [36, 13, 3, null, 24],
            [47, 6, 3, "a text of more than twelve bytes", 2], [50, 1, 3, null, 12], [52, 11, 3, "é,", 47],
            [54, 2, 3, "b", 1], [56, 10, 3, "b", null], [78, 6, 3, "b", 31],
            [79, 13, 3, "a text of more than twelve bytes", 12], [80, 0, 3, "b", 22],
            [83, 9, 3, "a text of more than twelve bytes", 46], [85, 19, 3, "a", null], [90, 6, 3, "é,", 17],
            [96, 1, 3, "é,", null], [99, 8, 3, "é,", 11], [100, 5, 3, "é,", 4], [102, 6, 3, "a\nb", 12],
            [106, 15, 3, "é,", null], [107, 8, 3, "a text of more than twelve bytes", 47], [109, 11, 3, null, 39],
            [113, 14, 3, "a text of more than twelve bytes", 17], [114, null, 3, null, 1], [128, 4, 3, "b", 3],
            [129, null, 3, null, 47], [153, 0, 3, "b", 42], [156, 15, 3, "b", 47],
            [157, null, 3, "a text of more than twelve bytes", 9], [168, 5, 3, "a\nb", 5], [173, 15, 3, "b", -1],
            [176, 16, 3, "é,", 32], [183, 9, 3, "b", 38], [186, 14, 3, "a text of more than twelve bytes", 45],
            [188, 13, 3, "é,", -4], [193, 5, 3, "a", 14], [199, 16, 3, "b", 3],
          ]
        - path: g=__HIVE_DEFAULT_PARTITION__/0.parquet
          row_group_size: 4
          rows: [
            [9, 7, null, "a", 22], [20, 16, null, "b", 44], [21, 15, null, "a text of more than twelve bytes", 0],
            [29, null, null, null, 8], [34, 15, null, "é,", -3], [65, 10, null, null, 25], [71, 1, null, "a\nb", 37],
            [75, 8, null, "a", -5], [82, 0, null, "a", 14], [91, 11, null, "b", 3], [115, 15, null, "b", 41],
            [117, 17, null, "b", 48], [126, 0, null, "a text of more than twelve bytes", 7], [127, 3, null, "a", 19],
            [131, 18, null, "é,", 21], [179, 0, null, "a", 17], [191, 15, null, "b", 6],
          ]
    - name: t10
      format: parquet
      files:
        - path: 0.parquet
          rows: [
            [0, 1, 1, "b", 13], [1, 19, 3, "a text of more than twelve bytes", 31], [2, 1, 0, "é,", 42],
            [3, 1, 2, "b", 26], [4, 1, 3, "a text of more than twelve bytes", -1], [5, 1, 0, "a", 1],
            [6, 1, 2, "a\nb", 21], [7, 1, 0, "b", 3], [8, 1, 1, "a\nb", 49], [9, 1, 0, "b", 11], [10, 1, 2, "a\nb", 20],
            [11, 1, 1, "a text of more than twelve bytes", 43],
          ]
        - path: 1.parquet
          row_group_size: 4
          rows: [
            [12, 1, 2, "a", 9], [13, 1, 0, "a", 9], [14, 1, 0, "a", 32], [15, 9, 2, "a", -1], [16, 1, 1, "é,", 13],
            [17, 16, 0, "é,", 47], [18, 1, 2, "a", 30], [19, 1, 1, "b", -1],
          ]
