package postgres

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestSignIn(t *testing.T) {
	for secret, want := range map[string]string{
		`{"username":"rds","password":"p;'","port":5432}`: "rds p;'",
		`{"password":"p"}`: "url p",
		`{not json`:        "url {not json",
		`1234`:             "url 1234",
		`{"pass":"p"}`:     "error",
	} {
		var c pgx.ConnConfig
		c.User = "url"
		got := "error"
		if signIn(&c, secret) == nil {
			got = c.User + " " + c.Password
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", secret, got, want)
		}
	}
}

func TestBadAddressDoesNotShowThePassword(t *testing.T) {
	if _, err := NewPool("postgres://user:hunter2@127.0.0.1:port/db", nil); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v", err)
	}
}
