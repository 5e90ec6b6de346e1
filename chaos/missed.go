package chaos

import (
	"fmt"
	"slices"
)

// missed reports a network fault that cannot have touched the service.
func (s scene) missed() error {
	if s.traits().needs != needsProxy {
		return nil
	}
	nodes, err := s.everyNode()
	if err != nil || slices.ContainsFunc(nodes, func(n *Node) bool { return n.Proxy.Carried() }) {
		return err
	}
	return fmt.Errorf("the proxy at %s carried no traffic, so the fault hit nothing; is the service pointed at it?", nodes[0].Proxy.Addr())
}
