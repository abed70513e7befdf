//go:build linux && cgo

package heap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/safehandle/safehandle/internal/allowance"
)

// A Server is a fork server (server.c), which runs one worker at a time.
type Server struct {
	Record Record // of the last worker

	symbols *Symbols
	socket  *os.File // a byte asks for a worker; the answer is its wait status
	output  *os.File // the worker's standard output and error
	tempDir string   // the worker's TMPDIR
}

// Serve starts cmd, a test binary with this package's allocator, as a server,
// and stops it when use returns.
func Serve(cmd *exec.Cmd, symbols *Symbols, use func(*Server) error) (err error) {
	dir, err := os.MkdirTemp("", "malloc")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	output, err := os.OpenFile(filepath.Join(dir, "output"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	shared, memory, err := sharedMemory(recordSize)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Munmap(memory), shared.Close()) }()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(fds[0], true) // for deadlines; it fails only on a bad descriptor
	ours, theirs := os.NewFile(uintptr(fds[0]), "server"), os.NewFile(uintptr(fds[1]), "test")
	defer ours.Close()

	s := &Server{recordAt(memory), symbols, ours, output, filepath.Join(dir, "tmp")}
	cmd.Env = append(cmd.Environ(), serverEnv+"=1", "TMPDIR="+s.tempDir, "GOTMPDIR="+s.tempDir, "GOTRACEBACK=single")
	cmd.Stdout, cmd.Stderr = output, output
	cmd.ExtraFiles = []*os.File{shared, theirs}
	// The kernel kills the server when the thread that started it ends, so
	// that a test which times out leaves no worker behind.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := errors.Join(cmd.Start(), theirs.Close()); err != nil {
		return err
	}
	defer func() {
		_ = cmd.Process.Kill() // its context may have ended it
		_ = cmd.Wait()         // it can only say "killed"
	}()
	return use(s)
}

// sharedMemory returns memory, and a file by which another process can map it.
func sharedMemory(size int) (*os.File, []byte, error) {
	fd, err := unix.MemfdCreate("record", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "record")
	if err := file.Truncate(int64(size)); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, errors.Join(os.NewSyscallError("mmap", err), file.Close())
	}
	return file, memory, nil
}

// An ending is how a worker ended. The rest is in the server's record.
type ending struct {
	status    syscall.WaitStatus
	hung      bool
	hangStack Stack
}

// fork runs one worker to its end, or to the time limit.
func (s *Server) fork(plan Plan, limit time.Duration) (ending, error) {
	s.Record.reset(plan)
	if err := errors.Join(os.RemoveAll(s.tempDir), os.Mkdir(s.tempDir, 0o700), s.output.Truncate(0)); err != nil {
		return ending{}, err
	}
	if _, err := s.socket.Write([]byte{0}); err != nil {
		return ending{}, fmt.Errorf("fork server: %w\n%s", err, s.readOutput())
	}
	status, err := s.wait(limit)
	end := ending{status: status}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		end = ending{hung: true, hangStack: s.probe()}
		err = s.stopWorker()
	}
	if err != nil {
		return ending{}, fmt.Errorf("fork server: %w\n%s", err, s.readOutput())
	}
	return end, nil
}

// wait returns the worker's status, or os.ErrDeadlineExceeded if the worker has
// hung.
func (s *Server) wait(limit time.Duration) (status syscall.WaitStatus, err error) {
	allowed := allowance.Start(s.Record.pid, limit)
	for deadline := allowed.End; ; deadline = time.Now().Add(allowance.Interval) {
		if err := s.socket.SetReadDeadline(deadline); err != nil {
			return 0, err
		}
		err = binary.Read(s.socket, binary.NativeEndian, (*uint32)(&status))
		if !errors.Is(err, os.ErrDeadlineExceeded) || allowed.IsSpent() {
			return status, err
		}
	}
}

// grace is how long a hung worker gets to answer a signal.
const grace = time.Second

// probe asks a hung worker's threads where they are. It prefers C that Go is
// waiting for, and then the thread whose allocation failed.
func (s *Server) probe() (stack Stack) {
	threads := s.Record.threads()
	likely := len(threads)
	tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", s.Record.pid())) // it may have just ended
	for _, task := range tasks {
		thread, _ := strconv.Atoi(task.Name())
		threads = append(threads, thread)
	}
	for i, thread := range threads {
		if i == likely && len(stack.C) > 0 {
			break
		}
		if found := s.probeThread(thread); len(found.Go) > 0 {
			return found
		} else if i < likely && len(found.C) > 0 {
			stack = found
		}
	}
	return stack
}

func (s *Server) probeThread(thread int) Stack {
	s.Record.takeSignal()
	if syscall.Tgkill(s.Record.pid(), thread, probeSignal) != nil {
		return Stack{}
	}
	for allowed := allowance.Start(s.Record.pid, grace); !allowed.IsSpent(); time.Sleep(time.Millisecond) {
		if s.Record.takeSignal() == probeSignal {
			return s.Record.lastStack(s.symbols)
		}
	}
	return Stack{}
}

// stopWorker ends a hung worker, with a dump of its goroutines if it can give one.
func (s *Server) stopWorker() error {
	pid := s.Record.pid()
	if pid == 0 {
		return errors.New("no worker started within the time limit")
	}
	_ = syscall.Kill(pid, syscall.SIGQUIT) // it may have just ended
	_, err := s.wait(grace)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		_, err = s.wait(time.Minute)
	}
	return err
}

// readOutput returns the end of what the last worker printed.
func (s *Server) readOutput() string {
	const limit = 1 << 20
	size, _ := s.output.Seek(0, io.SeekEnd) // on failure there is nothing to show
	data := make([]byte, min(size, limit))
	n, _ := s.output.ReadAt(data, size-int64(len(data)))
	return testStatus.ReplaceAllString(string(data[:n]), "")
}

// testStatus matches the lines with which -test.v marks progress.
var testStatus = regexp.MustCompile(`(?m)^=== .*\n`)
