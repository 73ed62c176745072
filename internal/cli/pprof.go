package cli

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"
)

const profileHeaderTimeout = 10 * time.Second

// serveProfiles serves net/http/pprof. Profiles expose the process's insides
// and ask for no login, so only loopback is allowed.
func serveProfiles(address string, logger *slog.Logger) (stop func(), err error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err == nil && addr.IP == nil {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if err != nil || !addr.IP.IsLoopback() {
		return nil, fmt.Errorf("--pprof %q is not a loopback address like 127.0.0.1:6060", address)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--pprof: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: profileHeaderTimeout}
	go func() { _ = server.Serve(listener) }()
	logger.Info("serving profiles", "url", "http://"+listener.Addr().String()+"/debug/pprof/")
	return func() { _ = server.Close() }, nil
}
