package resp

import (
	"bytes"
	"net"
	"slices"
	"strconv"
	"strings"
)

// A Sentinel or a Cluster tells its clients where the nodes are. The functions here replace those
// addresses in one whole reply, and leave every other byte as it was. A reply that they cannot
// parse comes back unchanged.

// A translator is given an announced host:port and returns the one to tell the client.
// An empty host stands for that of the node that replied.
type translator = func(announced string) string

// addressRewriters holds a function for each command whose reply names nodes.
var addressRewriters = map[string]func(*addressEditor, element){
	"CLUSTER SLOTS":    (*addressEditor).clusterSlots,
	"CLUSTER SHARDS":   (*addressEditor).clusterShards,
	"CLUSTER NODES":    (*addressEditor).clusterNodes,
	"CLUSTER REPLICAS": (*addressEditor).clusterReplicas,
	"CLUSTER SLAVES":   (*addressEditor).clusterReplicas,

	"SENTINEL GET-MASTER-ADDR-BY-NAME":  (*addressEditor).hostAndPort,
	"SENTINEL GET-PRIMARY-ADDR-BY-NAME": (*addressEditor).hostAndPort,
	"SENTINEL MASTER":                   (*addressEditor).sentinelInstance,
	"SENTINEL PRIMARY":                  (*addressEditor).sentinelInstance,
	"SENTINEL MASTERS":                  (*addressEditor).sentinelInstances,
	"SENTINEL PRIMARIES":                (*addressEditor).sentinelInstances,
	"SENTINEL REPLICAS":                 (*addressEditor).sentinelInstances,
	"SENTINEL SLAVES":                   (*addressEditor).sentinelInstances,
	"SENTINEL SENTINELS":                (*addressEditor).sentinelInstances,

	"ROLE": (*addressEditor).role,
	"INFO": (*addressEditor).info,
}

func addressRewriter(name, subcommand string) func(*addressEditor, element) {
	if rewrite := addressRewriters[name]; rewrite != nil {
		return rewrite
	}
	return addressRewriters[name+" "+subcommand]
}

// namesAddresses reports whether a command's reply may name nodes. Both words are in upper case.
func namesAddresses(name, subcommand string) bool { return addressRewriter(name, subcommand) != nil }

// rewriteReply rewrites the reply to a command.
func rewriteReply(name, subcommand string, reply []byte, translate translator) []byte {
	rewrite := addressRewriter(name, subcommand)
	if rewrite == nil {
		return reply
	}
	return editAddresses(reply, translate, rewrite)
}

// rewriteMessage rewrites a Pub/Sub message, if it is one of a Sentinel's events.
func rewriteMessage(message []byte, translate translator) []byte {
	if !bytes.Contains(message, []byte("\r\n+")) && !bytes.Contains(message, []byte("\r\n-")) {
		return message // an event's channel starts with a sign
	}
	return editAddresses(message, translate, (*addressEditor).sentinelEvent)
}

// rewriteRedirect rewrites a line such as "-MOVED 3999 10.0.0.2:6379\r\n".
func rewriteRedirect(line []byte, translate translator) []byte {
	text, isWhole := strings.CutSuffix(string(line), "\r\n")
	words := strings.Split(text, " ")
	hasSlot := len(words) == 3 && (words[0] == "-MOVED" || words[0] == "-ASK")
	isRedirect := hasSlot || len(words) == 2 && words[0] == "-REDIRECT"
	if !isWhole || !isRedirect {
		return line
	}
	e := addressEditor{translate: translate}
	words[len(words)-1] = e.joined(words[len(words)-1])
	return []byte(strings.Join(words, " ") + "\r\n")
}

// An addressEditor collects the changes to one reply.
type addressEditor struct {
	translate translator
	changed   []element // each with its new text
}

func editAddresses(reply []byte, translate translator, rewrite func(*addressEditor, element)) []byte {
	root, ok := parseElement(reply, 0, 0)
	if !ok {
		return reply
	}
	e := addressEditor{translate: translate}
	rewrite(&e, root)
	if len(e.changed) == 0 {
		return reply
	}
	slices.SortFunc(e.changed, func(a, b element) int { return a.start - b.start })
	var edited []byte
	copied := 0
	for _, change := range e.changed {
		edited = change.appendTo(append(edited, reply[copied:change.start]...))
		copied = change.end
	}
	return append(edited, reply[copied:]...)
}

// set gives a string or a number a new text. It does nothing to an element that is missing.
func (e *addressEditor) set(el element, text string) {
	if el.isScalar() && el.text != text {
		el.text = text
		e.changed = append(e.changed, el)
	}
}

// lookUp translates a host and a port. It fails for a node whose address is not known, or is to stay as it is.
func (e *addressEditor) lookUp(host, port string) (newHost, newPort string, ok bool) {
	const unknownHost = "?"
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == unknownHost {
		return host, port, false
	}
	announced := net.JoinHostPort(strings.Trim(host, "[]"), port)
	translated := e.translate(announced)
	newHost, newPort, err := net.SplitHostPort(translated)
	if err != nil || translated == announced {
		return host, port, false
	}
	return newHost, newPort, true
}

// pair rewrites a host and a port that are elements of their own, and returns the new ones.
func (e *addressEditor) pair(host, port element) (newHost, newPort string, ok bool) {
	if !host.isScalar() || !port.isScalar() {
		return "", "", false
	}
	newHost, newPort, ok = e.lookUp(host.text, port.text)
	if ok {
		e.set(host, newHost)
		e.set(port, newPort)
	}
	return newHost, newPort, ok
}

// hostAndPort rewrites a list that starts with a host and a port.
func (e *addressEditor) hostAndPort(list element) { e.pair(list.item(0), list.item(1)) }

// joined rewrites host:port. Redis puts no brackets around an IPv6 host there, so neither does this.
func (e *addressEditor) joined(addr string) string {
	colon := strings.LastIndexByte(addr, ':')
	if colon < 0 {
		return addr
	}
	host, port, _ := e.lookUp(addr[:colon], addr[colon+1:])
	return host + ":" + port
}
