package loadgen

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strconv"
	"syscall"

	"github.com/valyala/fasthttp"
)

// A failure says why a request failed, more closely than its Cause does. The
// zero value is for a request whose answer says why, or that did not use HTTP.
type failure uint8

const (
	connectionRefused failure = iota + 1
	hostNotFound
	hostUnreachable
	cannotConnect
	backlogFull
	connectionClosed
	connectionReset
	certificateUntrusted
	certificateExpired
	certificateMisnamed
	clientCertificateNeeded
	notTLS
	tlsFailed
	onlyHTTP2
	notHTTP
	answerCutShort
	bodyTooLarge
	headersTooLarge
	bodyUndecodable
)

// failureNames are what results show. They never quote the server, which may echo a secret.
var failureNames = [...]string{
	connectionRefused:       "connection refused",
	hostNotFound:            "host name not resolved",
	hostUnreachable:         "host unreachable",
	cannotConnect:           "could not connect",
	backlogFull:             "too many requests waiting for a connection",
	connectionClosed:        "connection closed without an answer",
	connectionReset:         "connection reset",
	certificateUntrusted:    "TLS certificate not trusted",
	certificateExpired:      "TLS certificate expired or not yet valid",
	certificateMisnamed:     "TLS certificate is for another name",
	clientCertificateNeeded: "TLS client certificate required",
	notTLS:                  "server does not speak TLS",
	tlsFailed:               "TLS error",
	onlyHTTP2:               "server speaks only HTTP/2",
	notHTTP:                 "answer is not valid HTTP/1.1",
	answerCutShort:          "answer cut short",
	bodyTooLarge:            "body over max_body",
	headersTooLarge:         "headers too large",
	bodyUndecodable:         "body could not be decoded",
}

// failed is the result of a request that got no usable answer.
func failed(cause Cause, why failure) Result {
	return Result{Outcome: Failed, Cause: cause, failure: why}
}

// whyFailed names the cause of a failed result in a few words.
func (r Result) whyFailed() string {
	status := "status " + strconv.Itoa(int(r.status))
	switch {
	case r.failure != 0:
		return failureNames[r.failure]
	case r.status != 0 && defaultOutcome(int(r.status)) != Failed:
		return status + " judged a failure"
	case r.status != 0:
		return status
	case r.Cause == Refused:
		return "refused by the service"
	}
	return "error from the service"
}

// dialFailure classifies an error in connecting, or in the TLS handshake.
func dialFailure(err error) failure {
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

// The TLS alerts that have a failure of their own (RFC 8446, section 6).
const (
	alertBadCertificate        tls.AlertError = 42
	alertCertificateRequired   tls.AlertError = 116
	alertNoApplicationProtocol tls.AlertError = 120
)

func tlsFailure(err error) failure {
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
func readFailure(err error) failure {
	_, fromSocket := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, io.EOF):
		return connectionClosed
	case errors.Is(err, io.ErrUnexpectedEOF):
		return answerCutShort
	case fromSocket:
		return connectionReset
	}
	return tlsFailure(err)
}

// replyFailure classifies an error in parsing or decoding a reply.
func replyFailure(err error) failure {
	_, longHead := errors.AsType[*fasthttp.ErrSmallBuffer](err)
	switch {
	case errors.Is(err, fasthttp.ErrBodyTooLarge):
		return bodyTooLarge
	case errors.Is(err, errUndecodable):
		return bodyUndecodable
	case errors.Is(err, errCutShort):
		return answerCutShort
	case longHead:
		return headersTooLarge
	}
	return notHTTP
}
