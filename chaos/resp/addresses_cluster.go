package resp

import (
	"slices"
	"strings"
)

// clusterSlots rewrites a list of [first slot, last slot, node...], where a node is [host, port, ID, other names].
func (e *addressEditor) clusterSlots(ranges element) {
	const firstNode, otherNames = 2, 3
	for _, slots := range ranges.items {
		for _, node := range slots.items[min(firstNode, len(slots.items)):] {
			if host, _, ok := e.pair(node.item(0), node.item(1)); ok {
				e.setNames(node.item(otherNames), host)
			}
		}
	}
}

// setNames replaces each name that a node's map gives it, since a client may prefer any of them.
func (e *addressEditor) setNames(node element, host string) {
	for _, name := range []string{"endpoint", "ip", "hostname"} {
		if value := node.field(name); value.text != "" || name == "endpoint" {
			e.set(value, host)
		}
	}
}

// clusterShards rewrites a list of shards, each with a list of nodes. A node that has both a plain
// and a TLS port gets a proxy for each, since the reply does not say which the client will take.
func (e *addressEditor) clusterShards(shards element) {
	for _, shard := range shards.items {
		for _, node := range shard.field("nodes").items {
			e.shardNode(node)
		}
	}
}

func (e *addressEditor) shardNode(node element) {
	host := node.field("endpoint").text
	if host == "?" { // no hostname is set, though hostnames are preferred
		host = node.field("ip").text
	}
	var proxyHost string
	for _, name := range []string{"port", "tls-port"} {
		port := node.field(name)
		if newHost, newPort, ok := e.lookUp(host, port.text); ok {
			e.set(port, newPort)
			proxyHost = newHost
		}
	}
	if proxyHost != "" {
		e.setNames(node, proxyHost)
	}
}

// clusterReplicas rewrites a list of lines of CLUSTER NODES.
func (e *addressEditor) clusterReplicas(list element) {
	for _, line := range list.items {
		e.clusterNodes(line)
	}
}

// clusterNodes rewrites lines such as "ID ip:port@busport,hostname,tls-port=0 myself,master ...".
func (e *addressEditor) clusterNodes(text element) {
	const address, flags = 1, 2
	format, lines := text.lines()
	for i, line := range lines {
		columns := strings.Split(line, " ")
		if len(columns) <= flags || slices.Contains(strings.Split(columns[flags], ","), "noaddr") {
			continue
		}
		columns[address] = e.nodeAddress(columns[address])
		lines[i] = strings.Join(columns, " ")
	}
	e.set(text, format+strings.Join(lines, ""))
}

func (e *addressEditor) nodeAddress(column string) string {
	parts := strings.Split(column, ",")
	addr, bus, hasBus := strings.Cut(parts[0], "@")
	colon := strings.LastIndexByte(addr, ':')
	if colon < 0 {
		return column
	}
	host := addr[:colon]
	newHost, newPort, ok := e.lookUp(host, addr[colon+1:])
	if !ok {
		return column
	}
	parts[0] = newHost + ":" + newPort
	if hasBus {
		parts[0] += "@" + bus // which only the nodes use
	}
	for i := 1; i < len(parts); i++ {
		name, value, isOption := strings.Cut(parts[i], "=")
		switch {
		case !isOption && name != "":
			parts[i] = newHost
		case name == "tls-port" || name == "tcp-port":
			_, port, _ := e.lookUp(host, value)
			parts[i] = name + "=" + port
		}
	}
	return strings.Join(parts, ",")
}
