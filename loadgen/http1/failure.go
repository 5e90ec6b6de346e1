package http1

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/cachedrill/cachedrill/loadgen"
)

// The reasons for which a request fails without a reply, as results show them. They never quote the server, which may
// echo a secret. The reasons for a bad reply are the parser's errors.
const (
	connectionRefused       = "connection refused"
	hostNotFound            = "host name not resolved"
	hostUnreachable         = "host unreachable"
	cannotConnect           = "could not connect"
	backlogFull             = "too many requests waiting for a connection"
	connectionClosed        = "connection closed without an answer"
	connectionReset         = "connection reset"
	certificateUntrusted    = "TLS certificate not trusted"
	certificateExpired      = "TLS certificate expired or not yet valid"
	certificateMisnamed     = "TLS certificate is for another name"
	clientCertificateNeeded = "TLS client certificate required"
	notTLS                  = "server does not speak TLS"
	tlsFailed               = "TLS error"
	onlyHTTP2               = "server speaks only HTTP/2"
)

// failed is the result of a request that got no usable answer.
func failed(cause loadgen.Cause, reason string) loadgen.Result {
	return loadgen.Result{Outcome: loadgen.Failed, Cause: cause, Reason: reason}
}

// dialFailure classifies an error in connecting, or in the TLS handshake.
func dialFailure(err error) string {
	_, lookup := errors.AsType[*net.DNSError](err)
	_, handshake := errors.AsType[handshakeError](err)
	switch {
	case lookup:
		return hostNotFound
	case handshake:
		return tlsFailure(err)
	case errors.Is(err, syscall.ECONNREFUSED):
		return connectionRefused
	case errors.Is(err, syscall.ECONNRESET):
		return connectionReset
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return hostUnreachable
	}
	return cannotConnect
}

// The TLS alerts that have a reason of their own (RFC 8446, section 6).
const (
	alertBadCertificate        tls.AlertError = 42
	alertCertificateRequired   tls.AlertError = 116
	alertNoApplicationProtocol tls.AlertError = 120
)

func tlsFailure(err error) string {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	record, badRecord := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case isInvalid && invalid.Reason == x509.Expired:
		return certificateExpired
	case misnamed:
		return certificateMisnamed
	case unverified:
		return certificateUntrusted
	case badRecord && record.Conn != nil: // set only if the server's very first bytes were not TLS
		return notTLS
	case isAlert(err, alertCertificateRequired), isAlert(err, alertBadCertificate):
		return clientCertificateNeeded
	case isAlert(err, alertNoApplicationProtocol):
		return onlyHTTP2
	}
	return tlsFailed
}

// isAlert compares words, because crypto/tls does not export the type of an alert that it receives.
func isAlert(err error, alert tls.AlertError) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" && op.Err.Error() == alert.Error()
}

// readFailure classifies the error that ended a connection's input.
func readFailure(err error) string {
	_, fromSocket := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, io.EOF):
		return connectionClosed
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCutShort.Error()
	case fromSocket:
		return connectionReset
	}
	return tlsFailure(err)
}

// withoutAddresses strips an error of the addresses that it names.
func withoutAddresses(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("looking up the host: " + dns.Err)
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// isExhaustion reports whether err is this machine running out of descriptors or ports.
func isExhaustion(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EADDRNOTAVAIL)
}
