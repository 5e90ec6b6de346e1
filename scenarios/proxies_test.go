package scenarios

import (
	"strings"
	"testing"
)

const ownService = minimal + "target: {url: 'http://127.0.0.1:1/{key}'}\nproxies:\n" // the next line is 5

func TestMistakesInProxiesNameTheirLine(t *testing.T) {
	const pay = "  pay: {listen: 7000, upstream: 'h:1'}\n"
	for _, c := range []struct{ text, want string }{
		{"  reddis: {listen: 7000}", `s.yaml:5: proxies.reddis: did you mean "redis"?`},
		{"  Redis: {listen: 7000, upstream: 'h:1'}", `did you mean "redis"?`},
		{"  databsae: {listen: 7000, upstream: 'h:1'}", `did you mean "database"?`},
		{"  pay: {listen: 7000}", "s.yaml:5: proxies.pay: upstream is required"},
		{"  pay: {listen: 7000, upstream: 'h:1', ttl_scale: 0.5}", `unknown key "ttl_scale"`},
		{"  'a@hunter2': {listen: 7000, upstream: 'h:1'}", "s.yaml:5: proxies: takes names of letters"},
		{pay + "  mail: {listen: '0.0.0.0:7000', upstream: 'h:2'}", "s.yaml:6: proxies.mail.listen: is that of proxies.pay"},
		{pay + "  redis: {listen: 7001, upstream: 'localhost:7000'}", "proxies.pay.listen: is the upstream of proxies.redis"},
		{"  redis: {listen: 7000, upstream: 'http://:hunter2@h'}", "upstream must be host:port"},
		{"  redis: {listen: 7000, upstream: 'redis://:hunter2@h', ca_file: a}", "ca_file goes with"},
		{"  redis: {listen: 7000, ttl_scale: 0}", "s.yaml:5: proxies.redis.ttl_scale: 0 is under"},
		{"  redis: {listen: 7000, upstream: 'h:1'}\nredis: {topology: cluster}", "s.yaml:6: redis: describes a Redis that"},
		{pay + "faults: [{at: 0s, kind: down}]", "s.yaml:6: faults.0: down needs `proxy`"},
		{pay + "faults: [{at: 0s, kind: redis_down, proxy: pay}]", "redis_down takes no `proxy`"},
		{pay + "faults: [{at: 0s, kind: down, proxy: pay, node: primary}]", "takes no `node`"},
	} {
		_, err := resolve(ownService+c.text, Options{})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v\n\twant %s", c.text, err, c.want)
		}
	}
}

func TestNamedProxiesAndTheRedisThatTheRunStarts(t *testing.T) {
	s := mustResolve(t, ownService+`  redis: {listen: 7000}
  redis2: {listen: 7001, upstream: "h:1"}
redis: {topology: sentinel}
faults: [{at: 0s, kind: latency, proxy: redis2, latency: 5ms}, {at: 0s, kind: down, proxy: database}]`, Options{})
	if got := s.Faults[0].Label() + "; " + s.Faults[1].Label(); got != "redis2 +5ms; Database cut off" {
		t.Errorf("the labels are %s", got)
	}
	if got := s.describe(s.Variants[0]); !s.Proxies.Redis.StartsRedis() || got.Topology != "sentinel" {
		t.Errorf("the record says %+v", got)
	}
}
