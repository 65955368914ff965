package integration

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// binary is the built command.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tidemark-integration-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	binary = filepath.Join(dir, "tidemark")
	status := 1
	if out, err := exec.Command("go", "build", "-o", binary, "../cmd/tidemark").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build the command: %v\n%s", err, out)
	} else {
		status = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

// hang is how long a command may take before a test gives up on it.
const hang = 3 * time.Minute

// workspace is a folder in which a test runs the command.
type workspace struct {
	*testing.T
	dir string
	// endpoint is where AWS's clients go. By default nothing listens there.
	endpoint string
}

func newWorkspace(t *testing.T) *workspace {
	return &workspace{T: t, dir: t.TempDir(), endpoint: "http://127.0.0.1:1"}
}

func (w *workspace) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

// write writes a file of these lines.
func (w *workspace) write(name string, lines ...string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o777))
	w.must(os.WriteFile(w.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o666))
}

func (w *workspace) read(name string) string {
	w.Helper()
	text, err := os.ReadFile(w.path(name))
	w.must(err)
	return string(text)
}

func (w *workspace) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(w.Context(), hang)
	w.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = w.dir
	cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL="+w.endpoint,
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=us-east-1")
	return cmd
}

// outcome is how a command ended.
type outcome struct {
	t              *testing.T
	stdout, stderr string
	status         int
}

// try runs the command to its end.
func (w *workspace) try(args ...string) outcome {
	w.Helper()
	return w.finish(w.command(binary, args...))
}

func (w *workspace) finish(cmd *exec.Cmd) outcome {
	w.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stderr = &stderr; cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	if err := cmd.Run(); !isExit(err) {
		w.Fatal(err)
	}
	return outcome{w.T, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func isExit(err error) bool {
	_, exited := errors.AsType[*exec.ExitError](err)
	return err == nil || exited
}

// tidemark runs the command, which must succeed.
func (w *workspace) tidemark(args ...string) outcome {
	w.Helper()
	return w.try(args...).exits(0)
}

func (o outcome) exits(status int) outcome {
	o.t.Helper()
	if o.status != status {
		o.t.Fatalf("exit status %d, want %d; standard error:\n%s", o.status, status, o.stderr)
	}
	return o
}

// says requires each text on standard error.
func (o outcome) says(texts ...string) outcome {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.stderr, text) {
			o.t.Errorf("standard error lacks %q:\n%s", text, o.stderr)
		}
	}
	return o
}

// prints requires standard output to be these lines.
func (o outcome) prints(lines ...string) outcome {
	o.t.Helper()
	if got, want := strings.TrimSuffix(o.stdout, "\n"), strings.Join(lines, "\n"); got != want {
		o.t.Errorf("standard output:\n%.2000s\nwant:\n%.2000s\nstandard error:\n%s", got, want, o.stderr)
	}
	return o
}

// shows requires each text on standard output.
func (o outcome) shows(texts ...string) outcome {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.stdout, text) {
			o.t.Errorf("standard output lacks %q:\n%s", text, o.stdout)
		}
	}
	return o
}

// running is a command that has been started.
type running struct {
	w      *workspace
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout io.ReadCloser
	lines  *bufio.Reader
	stderr bytes.Buffer
}

func (w *workspace) start(args ...string) *running {
	w.Helper()
	r := &running{w: w, cmd: w.command(binary, args...)}
	var err error
	r.stdin, err = r.cmd.StdinPipe()
	w.must(err)
	r.stdout, err = r.cmd.StdoutPipe()
	w.must(err)
	r.lines, r.cmd.Stderr = bufio.NewReader(r.stdout), &r.stderr
	w.must(r.cmd.Start())
	return r
}

func (r *running) send(lines ...string) {
	r.w.Helper()
	_, err := io.WriteString(r.stdin, strings.Join(lines, "\n")+"\n")
	r.w.must(err)
}

// await reads standard output up to a line that has all the texts.
func (r *running) await(texts ...string) {
	r.w.Helper()
	for found := false; !found; {
		line, err := r.lines.ReadString('\n')
		if err != nil {
			ended := r.wait()
			r.w.Fatalf("the command ended with status %d, and never printed %q:\n%s", ended.status, texts, ended.stderr)
		}
		found = true
		for _, text := range texts {
			found = found && strings.Contains(line, text)
		}
	}
}

// wait returns the outcome, with the rest of standard output.
func (r *running) wait() outcome {
	r.w.Helper()
	rest, _ := io.ReadAll(r.lines) // fails if the test has closed the pipe
	if err := r.cmd.Wait(); !isExit(err) {
		r.w.Fatal(err)
	}
	return outcome{r.w.T, string(rest), r.stderr.String(), r.cmd.ProcessState.ExitCode()}
}

func (r *running) signal(s os.Signal) outcome {
	r.w.Helper()
	r.w.must(r.cmd.Process.Signal(s))
	return r.wait()
}

// report is the file of --report.
type report struct {
	Events, Late, Dropped, Duplicates, Changes, Corrections int

	DeadLetters    int     `json:"dead_letters"`
	FaultsInjected int     `json:"faults_injected"`
	StateBytes     int     `json:"state_bytes"`
	CostUSD        float64 `json:"cost_usd"`
	Requests       map[string]int
}

func (w *workspace) report() (r report) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.read("report.json")), &r))
	return r
}
