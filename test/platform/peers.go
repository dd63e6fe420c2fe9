package platform

import (
	"net"
)

// FreeAddress returns a loopback address for a peer that cannot choose its own port.
func FreeAddress(t T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// AwaitPort waits until something listens at an address.
func AwaitPort(t T, address string) {
	t.Helper()
	Eventually(t, func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// QuietTraefik returns the arguments that keep Traefik from calling home.
func QuietTraefik() []string {
	return []string{"--global.checknewversion=false", "--global.sendanonymoususage=false", "--log.level=ERROR"}
}
