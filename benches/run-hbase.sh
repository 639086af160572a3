#!/bin/sh
# Runs the HBase that install-peers.sh puts in $SALTERN_PEERS: standalone, on loopback, with all its files in HOME.
#
#   run-hbase.sh server HOME ZOOKEEPER_PORT MASTER_PORT REGION_SERVER_PORT
#   run-hbase.sh client HOME Program.java [ARGUMENT...]     HBaseConfiguration.create() finds that server
#
# The script's process becomes the JVM. $JDK_JAVA_OPTIONS can set its heap.
set -eu

role=$1
home=$(cd "$2" && pwd)
shift 2
jars=${SALTERN_PEERS:-$(dirname "$0")/../target/peers}/hbase-2.6.4

if [ "$role" = server ]; then
    mkdir -p "$home/conf"
    {
        echo '<configuration>'
        printf '<property><name>hbase.%s</name><value>%s</value></property>\n' \
            tmp.dir "$home/data" \
            unsafe.stream.capability.enforce false \
            zookeeper.quorum 127.0.0.1 \
            zookeeper.property.clientPortAddress 127.0.0.1 \
            zookeeper.property.clientPort "$1" \
            master.ipc.address 127.0.0.1 \
            master.hostname localhost \
            master.port "$2" \
            master.info.port -1 \
            regionserver.ipc.address 127.0.0.1 \
            unsafe.regionserver.hostname localhost \
            regionserver.port "$3" \
            regionserver.info.port -1
        echo '</configuration>'
    } >"$home/conf/hbase-site.xml"
    set -- org.apache.hadoop.hbase.master.HMaster start
fi

for package in java.nio sun.nio.ch java.lang java.lang.reflect java.util java.util.concurrent \
    jdk.internal.misc jdk.internal.ref; do
    set -- --add-opens "java.base/$package=ALL-UNNAMED" "$@"
done
exec java -cp "$home/conf:$jars/*" "$@"
