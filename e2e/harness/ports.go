package harness

import (
	"net"
	"strconv"

	"github.com/docket/docket/internal/postgres/localpg"
)

// Ports returns free loopback ports that it has not returned before.
func Ports(count int) (ports []string, _ error) {
	free, err := localpg.FreePorts(count)
	for _, port := range free {
		ports = append(ports, strconv.Itoa(port))
	}
	return ports, err
}

// Loopback returns a port's address.
func Loopback(port string) string { return net.JoinHostPort("127.0.0.1", port) }
