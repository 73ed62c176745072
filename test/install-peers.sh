#!/usr/bin/env bash
# Installs what the interop tests and test/compare need, if it is missing, and
# prints the RabbitMQ installation's directory:
#
#   export WEFT_RABBITMQ_HOME=$(test/install-peers.sh)
#
# RabbitMQ comes from conda-forge, by micromamba. The rest is Debian's: ActiveMQ
# with its Java client, Spring, a JDK, pika, Celery, python3-stomp, Qpid Proton and
# Mosquitto's clients.
# The web console's tests get Debian's Chromium, and what their package-lock.json pins.
# Nothing is started, as Debian's activemq package comes with no instance enabled.
#
# Only test/compare needs NATS, so it is built only when named:
#
#   export WEFT_NATS_SERVER=$(test/install-peers.sh nats)
#
# "test/install-peers.sh system" installs only the tools that test/install needs.
# "test/install-peers.sh compare" installs only fio and Mosquitto's broker, which Debian starts as a service.
set -euo pipefail

readonly nats_version=v2.15.3
cache=${XDG_CACHE_HOME:-$HOME/.cache}/weft-peers
home=${WEFT_RABBITMQ_HOME:-$cache/rabbitmq}

fail() {
	echo "install-peers: $*" >&2
	exit 1
}

apt_install() {
	(($# > 0)) || return 0
	command -v apt-get >/dev/null || fail "no apt-get; install what Debian calls $*"
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
	((EUID == 0)) || apt=(sudo "${apt[@]}")
	"${apt[@]}" update >&2
	"${apt[@]}" install --yes --no-install-recommends "$@" >&2
}

packages=()
command -v ip >/dev/null || [[ -x /usr/sbin/ip ]] || packages+=(iproute2) # For the tests in private networks.
if [[ $* == system ]]; then
	command -v systemd-analyze >/dev/null || packages+=(systemd)
	apt_install "${packages[@]}"
	exit
elif [[ $* == compare ]]; then
	command -v fio >/dev/null || packages+=(fio)
	command -v mosquitto >/dev/null || [[ -x /usr/sbin/mosquitto ]] || packages+=(mosquitto)
	apt_install "${packages[@]}"
	exit
elif (($# > 0)); then
	[[ $* == nats ]] || fail "the only arguments are 'compare', 'nats' and 'system', not '$*'"
	server=$cache/nats/nats-server
	if [[ ! -x $server || $("$server" --version) != *"$nats_version" ]]; then
		GOBIN=$cache/nats go install "github.com/nats-io/nats-server/v2@$nats_version" >&2
	fi
	echo "$server"
	exit
fi

if [[ ! -x $home/lib/rabbitmq/sbin/rabbitmq-server && ! -x $home/sbin/rabbitmq-server ]]; then
	command -v micromamba >/dev/null ||
		fail "no RabbitMQ in $home; install micromamba, or set WEFT_RABBITMQ_HOME to a RabbitMQ 4 installation"
	[[ ! -d $home || -z $(ls -A "$home") ]] || fail "$home is not empty and holds no RabbitMQ; remove it or name another directory"
	micromamba create --quiet --yes --prefix "$home" --override-channels --channel conda-forge rabbitmq-server=4.2 >&2
fi

for module in pika celery stomp; do
	/usr/bin/python3 -c "import $module" 2>/dev/null || packages+=("python3-$module")
done
/usr/bin/python3 -c "import proton" 2>/dev/null || packages+=(python3-qpid-proton)
command -v chromium-headless-shell >/dev/null || packages+=(chromium-headless-shell)
command -v kcat >/dev/null || packages+=(kcat)
command -v mosquitto_pub >/dev/null || packages+=(mosquitto-clients)
command -v go-sendxmpp >/dev/null || packages+=(go-sendxmpp)
command -v javac >/dev/null || packages+=(default-jdk-headless)
[[ -e /usr/share/activemq/bin/activemq.jar ]] || packages+=(activemq)
while read -r jar package; do
	[[ -e /usr/share/java/$jar.jar ]] || packages+=("$package")
done <<-'JARS'
	activemq-client libactivemq-java
	commons-logging libcommons-logging-java
	spring3-jms libspring-jms-java
	spring3-messaging libspring-messaging-java
JARS
apt_install "${packages[@]}"

console=$(dirname "$0")/console/testdata
if [[ ! $console/node_modules/.package-lock.json -nt $console/package-lock.json ]]; then
	command -v npm >/dev/null || fail "no npm; the web console's tests need Node.js 20 or later"
	npm ci --prefix "$console" --ignore-scripts --no-audit --no-fund >&2
fi

echo "$home"
