package secret_test

import (
	"slices"
	"testing"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/settings"
)

func parseTarget(t *testing.T, yaml string) *settings.Tree {
	t.Helper()
	scenario, err := settings.Parse("s.yaml", []byte("target: {"+yaml+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return scenario
}

func TestOnlySecretsAreTakenForSecrets(t *testing.T) {
	for yaml, want := range map[string]bool{
		`reset: [sh, -c, 'redis-cli -a $REDIS_PASSWORD ping']`:          false,
		`reset: [sh, -ec, 'mysql -p"$DB_PW" -e x']`:                     false,
		`reset: [sh, -c, 'redis-cli -a "$(cat /run/pw)" ping']`:         false,
		`reset: [sh, -c, 'curl -u ${ME}:${PW} http://host/']`:           false,
		`reset: [sh, -c, 'curl -H "Authorization: Bearer $TOKEN" url']`: false,
		`reset: [sh, -c, 'deploy --token-file /run/t --no-auth now']`:   false,
		`reset: [docker, run, --name, mysql, "-p3306:3306", image]`:     false,
		`command: [python3, -u, app.py]`:                                false,
		`headers: {Cookie: "sid=${SID}"}`:                               false,
		`env: {SESSION_TTL: 30m}`:                                       false,
		`body: "<book><author>Bob</author></book>"`:                     false,

		`reset: [redis-cli, -a, $ecret]`:                      true, // no shell reads it
		`reset: [sh, -c, "redis-cli -a '$ecret' ping"]`:       true,
		`reset: [sh, -c, "redis-cli -a pa$word ping"]`:        true,
		`reset: [curl, -u, "me:hunter2"]`:                     true,
		`headers: {Cookie: "a=hunter2; sid=${SID}"}`:          true,
		`url: "http://author:hunter2@host/"`:                  true,
		`body: "<authorization>hunter2</authorization>"`:      true,
		`reset: [sh, -c, 'login --token-file f --token abc']`: true,
	} {
		scenario := parseTarget(t, yaml)
		saved := secret.RedactScenario(scenario).YAML()
		if hidden := saved != scenario.YAML(); hidden != want {
			t.Errorf("%s was saved as\n%s", yaml, saved)
		}
	}
}

func TestOrdinarySettingsDoNotGarbleMessages(t *testing.T) {
	scenario := parseTarget(t, `headers: {X-Debug: "1", X-Client: load service, X-Pin: "73915"}, env: {USE_AUTH: "1"},
		command: [shop, start, --prot, --pin=918273]`)
	secrets := secret.InScenario(scenario)
	const message = "the service cannot be reached: dial tcp 127.0.0.1:80: exit status 1"
	if got := secrets.Hide(message); got != message {
		t.Error(got)
	}
	filter := secret.NewOutputFilter(secrets, secret.Unrecorded(scenario))
	got := filter.LastLines("restarted; unknown flag --prot; bad pins 918273, 73915", 1)
	if got != "restarted; unknown flag --prot; bad pins REDACTED, REDACTED" {
		t.Error(got)
	}
}

func TestAShellsScriptIsNotExpanded(t *testing.T) {
	t.Setenv("PW", "it's")
	for _, c := range []struct{ argv, want []string }{
		{[]string{"redis-cli", "-c", "${PW}", "$${PW}"}, []string{"redis-cli", "-c", "it's", "${PW}"}},
		{[]string{"/bin/bash", "-ec", "x ${i} ${PW}", "${PW}"}, []string{"/bin/bash", "-ec", "x ${i} ${PW}", "it's"}},
		{[]string{"ssh", "db", "ls ${PW}"}, []string{"ssh", "db", "ls ${PW}"}},
	} {
		got, err := secret.ExpandArguments(c.argv)
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%q became %q, %v", c.argv, got, err)
		}
	}
}
