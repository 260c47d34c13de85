//go:build !race

package tcp

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// maxDirectBytes keeps a call short, since the collector cannot interrupt it.
const maxDirectBytes = 64 << 10

// conn waits, and keeps its deadlines, as the connection within it does.
type conn struct {
	*net.TCPConn
	raw syscall.RawConn
}

func direct(c net.Conn, err error) (net.Conn, error) {
	inner, ok := c.(*net.TCPConn)
	if !ok {
		return c, err
	}
	raw, err := inner.SyscallConn()
	return &conn{inner, raw}, err
}

func (c *conn) Read(p []byte) (int, error) {
	if len(p) == 0 || len(p) > maxDirectBytes {
		return c.TCPConn.Read(p)
	}
	t := &transfer{data: p}
	err := c.raw.Read(func(fd uintptr) bool { return t.call(syscall.SYS_READ, fd) != syscall.EAGAIN })
	if err = c.failure("read", err, t.errno); err == nil && t.done == 0 {
		err = io.EOF
	}
	return t.done, err
}

func (c *conn) Write(p []byte) (int, error) {
	if len(p) == 0 || len(p) > maxDirectBytes {
		return c.TCPConn.Write(p)
	}
	t := &transfer{data: p}
	err := c.raw.Write(func(fd uintptr) bool {
		for t.done < len(p) {
			if t.call(syscall.SYS_WRITE, fd) != 0 {
				return t.errno != syscall.EAGAIN
			}
		}
		return true
	})
	return t.done, c.failure("write", err, t.errno)
}

// transfer is how far a read or a write has got.
type transfer struct {
	data  []byte
	done  int
	errno syscall.Errno
}

func (t *transfer) call(trap, fd uintptr) syscall.Errno {
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		var n uintptr
		n, _, t.errno = syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&t.data[t.done])), uintptr(len(t.data)-t.done)) //nolint:gosec // As package syscall does.
		if t.errno == 0 {
			t.done += int(n)
		}
	}
	return t.errno
}

// failure returns the error that package net would, since callers look inside it.
func (c *conn) failure(op string, waiting error, errno syscall.Errno) error {
	if failed, ok := waiting.(*net.OpError); ok { //nolint:errorlint // It is not wrapped.
		failed.Op = op
	}
	if waiting != nil || errno == 0 {
		return waiting
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
}
