#!/bin/sh
# Installs the systems that `cargo bench --bench compare` runs beside Saltern, skipping any that are already there.
# With the argument `hbase`, it installs only that, which tests/peers needs too.
# HBase, QuestDB and VictoriaMetrics go into $SALTERN_PEERS (default: target/peers) and need Maven, Java 17 and Go.
# InfluxDB and Mosquitto are Debian's packages, unpacked there as well: that needs no root and starts no service.
set -eu

hbase=2.6.4
questdb=9.3.4
victoria_metrics=v1.151.0

peers=${SALTERN_PEERS:-$(dirname "$0")/../target/peers}
mkdir -p "$peers"
cd "$peers"
PATH=$PWD:$PATH:/usr/sbin

# unpack PACKAGE PROGRAM: takes one program out of a Debian package.
unpack() {
    command -v "${2##*/}" >/dev/null && return
    apt-get download "$1"
    dpkg-deb --fsys-tarfile "$1"_*.deb | tar -x --strip-components=3 "./$2"
    rm "$1"_*.deb
}

if [ ! -d "hbase-$hbase" ]; then
    mkdir -p partial
    cat >partial/pom.xml <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>saltern</groupId><artifactId>peer</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.apache.hbase</groupId><artifactId>hbase-server</artifactId><version>$hbase-hadoop3</version>
  </dependency></dependencies>
</project>
POM
    mvn --quiet --file partial/pom.xml dependency:copy-dependencies -DoutputDirectory="$PWD/partial"
    mv partial "hbase-$hbase"
fi
[ "${1:-}" != hbase ] || exit 0

[ -f "questdb-$questdb.jar" ] ||
    mvn --quiet dependency:copy -Dartifact="org.questdb:questdb:$questdb" -DoutputDirectory="$PWD"

[ -x victoria-metrics ] ||
    GOBIN=$PWD go install "github.com/VictoriaMetrics/VictoriaMetrics/app/victoria-metrics@$victoria_metrics"

unpack influxdb usr/bin/influxd
unpack mosquitto usr/sbin/mosquitto

mosquitto -h | grep -q version || echo "Mosquitto lacks a library: apt-get install mosquitto" >&2
echo "The peers are ready in $PWD"
