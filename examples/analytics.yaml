# Two workers over a directory of the node, which `make demo` fills with TPC-H data.
apiVersion: querycluster.dev/v1alpha1
kind: QueryCluster
metadata:
  name: analytics
spec:
  workers:
    replicas: 2
  storage:
    - name: demo
      url: file:///tmp/querycluster-demo
      volume:
        hostPath: {path: /tmp/querycluster-demo, type: Directory}
  tables:
    - {name: orders, location: "file:///tmp/querycluster-demo/orders/", format: parquet}
    - {name: lineitem, location: "file:///tmp/querycluster-demo/lineitem/", format: parquet}
  views:
    - name: late_items
      sql: SELECT * FROM lineitem WHERE l_receiptdate > l_commitdate
  session:
    settings:
      # The demo's data is so small that the coordinator would keep it to itself.
      distributed.file_scan_config_bytes_per_partition: 1000000
