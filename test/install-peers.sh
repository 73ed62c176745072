#!/usr/bin/env bash
# Installs what the interop tests and test/compare need, if it is missing, and
# prints the RabbitMQ installation's directory:
#
#   export WEFT_RABBITMQ_HOME=$(test/install-peers.sh)
#
# RabbitMQ comes from conda-forge, by micromamba; pika and Celery from Debian.
set -euo pipefail

home=${WEFT_RABBITMQ_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/weft-peers/rabbitmq}

fail() {
	echo "install-peers: $*" >&2
	exit 1
}

if [[ ! -x $home/lib/rabbitmq/sbin/rabbitmq-server && ! -x $home/sbin/rabbitmq-server ]]; then
	command -v micromamba >/dev/null ||
		fail "no RabbitMQ in $home; install micromamba, or set WEFT_RABBITMQ_HOME to a RabbitMQ 4 installation"
	[[ ! -d $home || -z $(ls -A "$home") ]] || fail "$home is not empty and holds no RabbitMQ; remove it or name another directory"
	micromamba create --quiet --yes --prefix "$home" --override-channels --channel conda-forge rabbitmq-server=4.2 >&2
fi

packages=()
for module in pika celery; do
	/usr/bin/python3 -c "import $module" 2>/dev/null || packages+=("python3-$module")
done
if ((${#packages[@]} > 0)); then
	command -v apt-get >/dev/null || fail "no apt-get; install ${packages[*]} for /usr/bin/python3"
	apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
	((EUID == 0)) || apt=(sudo "${apt[@]}")
	"${apt[@]}" update >&2
	"${apt[@]}" install --yes --no-install-recommends "${packages[@]}" >&2
fi

echo "$home"
