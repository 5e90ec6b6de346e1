# shellcheck shell=sh
# Throwaway servers for the examples. A script sources this file, and whatever it then starts listens on
# loopback, keeps its data in a temporary folder, and is removed when the script exits.

PATH=$PATH:/usr/sbin
# Debian keeps PostgreSQL's server programs off PATH.
for dir in /usr/lib/postgresql/*/bin; do
	PATH=$PATH:$dir
done

work=$(mktemp -d)
server_pids=
postgres_pid=
postgres_dir=

remove_servers() {
	trap '' HUP INT TERM
	for pid in $server_pids; do
		kill -KILL "$pid" 2>/dev/null || true
	done
	# SIGKILL would leave PostgreSQL's children and shared memory behind. SIGQUIT is repeated
	# because a background job ignores it until it has set a handler.
	while [ -n "$postgres_pid" ] && kill -QUIT "$postgres_pid" 2>/dev/null; do
		sleep 0.1
	done
	wait
	rm -rf "$work" ${postgres_dir:+"$postgres_dir"}
}
trap remove_servers EXIT
trap 'exit 130' HUP INT PIPE TERM

# refuse MESSAGE exits as cachedrill does when it cannot begin.
refuse() {
	echo "$0: $*" >&2
	exit 2
}

need_programs() {
	for program; do
		command -v "$program" >/dev/null || refuse "$program is not installed"
	done
}

# need_free_ports keeps the scripts from taking another server for their own. It uses Perl, which
# both Debian and macOS always have.
need_free_ports() {
	for port; do
		perl -MIO::Socket::INET -e 'IO::Socket::INET->new(LocalAddr => shift, Listen => 1, ReuseAddr => 1) or exit 1' \
			"127.0.0.1:$port" || refuse "port $port is in use"
	done
}

new_password() {
	od -An -N12 -tx1 /dev/urandom | tr -d ' \n'
}

# set_up_failed WHAT LOG
set_up_failed() {
	echo "$0: $1 failed:" >&2
	tail "$2" >&2
	exit 3
}

# quietly WHAT COMMAND... shows the command's output only if it fails.
quietly() {
	what=$1
	shift
	"$@" >"$work/step.log" 2>&1 || set_up_failed "$what" "$work/step.log"
}

# await_server NAME PID COMMAND... waits until the server answers the command. Its log is $work/NAME.log.
await_server() {
	server=$1
	pid=$2
	shift 2
	for _ in $(seq 600); do
		"$@" >/dev/null 2>&1 && return
		kill -0 "$pid" 2>/dev/null || break
		sleep 0.1
	done
	set_up_failed "starting $server" "$work/$server.log"
}

# redis_client PORT ARGUMENT...
redis_client() {
	REDISCLI_AUTH=$REDIS_PASSWORD redis-cli -e -h 127.0.0.1 -p "$@"
}

# start_redis PORT starts a Redis whose password is $REDIS_PASSWORD.
start_redis() {
	need_programs redis-server redis-cli
	need_free_ports "$1"
	echo "requirepass $REDIS_PASSWORD" >"$work/redis.conf"
	redis-server "$work/redis.conf" --bind 127.0.0.1 --port "$1" --save '' --dir "$work" >"$work/redis.log" &
	server_pids="$server_pids $!"
	await_server redis $! redis_client "$1" ping
}

# mariadb_client PORT ARGUMENT... runs the SQL on its input, and prints bare rows.
mariadb_client() {
	MYSQL_PWD=$DB_PASSWORD mariadb --no-defaults --batch --skip-column-names -h 127.0.0.1 -u app -D app -P "$@"
}

# start_mariadb PORT starts a MariaDB with the database "app". It belongs to the user "app", whose
# password is $DB_PASSWORD.
start_mariadb() {
	need_programs mariadbd mariadb-install-db mariadb
	need_free_ports "$1"
	cat >"$work/mariadb.cnf" <<-END
		[mariadbd]
		datadir = $work/mariadb
		tmpdir = $work
		socket = socket
		bind-address = 127.0.0.1
		port = $1
		skip-name-resolve
		innodb-log-file-size = 16M
		innodb-flush-method = nosync
		innodb-flush-log-at-trx-commit = 0
		innodb-doublewrite = 0
	END
	cat >"$work/mariadb.sql" <<-END
		CREATE DATABASE app;
		GRANT ALL ON app.* TO app@'127.0.0.1' IDENTIFIED BY '$DB_PASSWORD';
	END
	quietly "creating the database" \
		mariadb-install-db --defaults-file="$work/mariadb.cnf" --user="$(id -un)" --skip-test-db
	mariadbd --defaults-file="$work/mariadb.cnf" --user="$(id -un)" --init-file="$work/mariadb.sql" \
		>"$work/mariadb.log" 2>&1 &
	server_pids="$server_pids $!"
	await_server mariadb $! mariadb_client "$1" -e 'DO 1'
}

# postgres_client PORT ARGUMENT... runs the SQL on its input, and prints bare rows.
postgres_client() {
	PGPASSWORD=$DB_PASSWORD psql --no-psqlrc --quiet --tuples-only --no-align --set ON_ERROR_STOP=1 \
		-h 127.0.0.1 -U app -d postgres -p "$@"
}

# exec_unprivileged COMMAND... becomes the command. PostgreSQL refuses to run as root, so root runs it as nobody.
exec_unprivileged() {
	cd "$postgres_dir" || exit
	if [ "$(id -u)" = 0 ]; then
		exec setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
	fi
	exec "$@"
}

# start_postgres PORT starts a PostgreSQL with the database "postgres". It belongs to the user "app",
# whose password is $DB_PASSWORD.
start_postgres() {
	need_programs initdb postgres psql
	need_free_ports "$1"
	postgres_dir=$(mktemp -d) # not under $work, which is closed to other users
	echo "$DB_PASSWORD" >"$postgres_dir/password"
	if [ "$(id -u)" = 0 ]; then
		chown -R nobody "$postgres_dir"
	fi
	(exec_unprivileged initdb data --username app --pwfile password --auth scram-sha-256 \
		--encoding UTF8 --no-locale --no-sync) >"$work/postgres.log" 2>&1 ||
		set_up_failed "creating the database" "$work/postgres.log"
	exec_unprivileged postgres -D data -h 127.0.0.1 -p "$1" -k '' -c fsync=off \
		-c shared_preload_libraries=pg_stat_statements >"$work/postgres.log" 2>&1 &
	postgres_pid=$!
	await_server postgres $! postgres_client "$1" -c ''
}
