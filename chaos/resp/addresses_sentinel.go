package resp

import (
	"net"
	"regexp"
	"slices"
	"strings"
)

func (e *addressEditor) sentinelInstances(list element) {
	for _, instance := range list.items {
		e.sentinelInstance(instance)
	}
}

// sentinelInstance rewrites the map in which a Sentinel describes a primary, a replica or another Sentinel.
func (e *addressEditor) sentinelInstance(instance element) {
	name, host, port := instance.field("name"), instance.field("ip"), instance.field("port")
	newHost, newPort, ok := e.pair(host, port)
	if ok && isNamedByAddress(name.text, host.text, port.text) {
		e.set(name, net.JoinHostPort(newHost, newPort))
	}
	e.pair(instance.field("master-host"), instance.field("master-port"))
}

// isNamedByAddress is true of a replica. Primaries have a name of their own, and Sentinels an ID.
func isNamedByAddress(name, host, port string) bool { return name == net.JoinHostPort(host, port) }

// sentinelEvent rewrites [message, channel, text] or [pmessage, pattern, channel, text].
func (e *addressEditor) sentinelEvent(message element) {
	n, kind := len(message.items), message.item(0).text
	isMessage := n == 3 && kind == "message" || n == 4 && kind == "pmessage"
	if !isMessage {
		return
	}
	channel, text := message.items[n-2].text, message.items[n-1]
	words := strings.Split(text.text, " ")
	switch {
	case channel == "+switch-master" && len(words) == 5: // NAME OLD-HOST OLD-PORT NEW-HOST NEW-PORT
		words[1], words[2], _ = e.lookUp(words[1], words[2])
		words[3], words[4], _ = e.lookUp(words[3], words[4])
	case strings.HasPrefix(channel, "+") || strings.HasPrefix(channel, "-"):
		e.instanceDetails(words)
	}
	e.set(text, strings.Join(words, " "))
}

// instanceDetails rewrites, in place, the words "TYPE NAME HOST PORT [@ NAME HOST PORT] ..." that most events have.
func (e *addressEditor) instanceDetails(words []string) {
	if len(words) < 4 || !slices.Contains([]string{"master", "primary", "slave", "replica", "sentinel"}, words[0]) {
		return
	}
	host, port, ok := e.lookUp(words[2], words[3])
	if ok && isNamedByAddress(words[1], words[2], words[3]) {
		words[1] = net.JoinHostPort(host, port)
	}
	words[2], words[3] = host, port
	if len(words) >= 8 && words[4] == "@" {
		words[6], words[7], _ = e.lookUp(words[6], words[7])
	}
}

// role rewrites [master, offset, [[host, port, offset]...]] or [slave, host, port, ...].
func (e *addressEditor) role(reply element) {
	switch reply.item(0).text {
	case "master":
		for _, replica := range reply.item(2).items {
			e.hostAndPort(replica)
		}
	case "slave":
		e.pair(reply.item(1), reply.item(2))
	}
}

// The lines of INFO that name a node. The even groups are its address, and the odd ones come between.
var (
	infoPrimary   = regexp.MustCompile(`(?m)^(master_host:)(\S+)(\r\nmaster_port:)(\d+)`)
	infoReplica   = regexp.MustCompile(`(?m)^(slave\d+:ip=)([^,\s]+)(,port=)(\d+)`)
	infoMonitored = regexp.MustCompile(`(?m)^(master\d+:\S*,address=)([^,\s]+)(:)(\d+)`)
)

// info rewrites the sections on replication and Sentinel, from which some clients learn the nodes.
func (e *addressEditor) info(reply element) {
	format, lines := reply.lines()
	text := strings.Join(lines, "")
	for _, pattern := range []*regexp.Regexp{infoPrimary, infoReplica, infoMonitored} {
		text = pattern.ReplaceAllStringFunc(text, func(match string) string {
			parts := pattern.FindStringSubmatch(match)
			host, port, _ := e.lookUp(parts[2], parts[4])
			return parts[1] + host + parts[3] + port
		})
	}
	e.set(reply, format+text)
}
