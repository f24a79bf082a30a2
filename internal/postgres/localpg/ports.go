package localpg

import (
	"errors"
	"math/rand/v2"
	"net"
	"sync"
)

var lentPorts sync.Map

// FreePorts returns free loopback ports that it has not returned before. They lie below those
// that the system hands out, so that it gives none away while its server starts or restarts.
func FreePorts(count int) (ports []int, err error) {
	const first, span = 10_000, 20_000
	for tries := 1000; len(ports) < count; tries-- {
		if tries == 0 {
			return nil, errors.Join(errors.New("there are no free ports"), err)
		}
		port := first + rand.N(span)
		if _, lent := lentPorts.LoadOrStore(port, nil); lent {
			continue
		}
		var listener net.Listener
		if listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil && listener.Close() == nil {
			ports = append(ports, port)
		}
	}
	return ports, nil
}
