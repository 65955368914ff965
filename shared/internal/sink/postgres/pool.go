package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// NewPool returns a pool for a postgres:// URL, which connects when it is first used.
//
// secret may be nil. It returns a password, or JSON with "username" and "password" as RDS keeps them.
// It is asked for each new connection, so a rotation needs no restart.
func NewPool(url string, secret func(context.Context) (string, error)) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("read the address: %w", err)
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 10*time.Second)
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	if secret != nil {
		config.BeforeConnect = func(ctx context.Context, c *pgx.ConnConfig) error {
			text, err := secret(ctx)
			if err != nil {
				return fmt.Errorf("read the secret: %w", err)
			}
			return signIn(c, text)
		}
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

func signIn(c *pgx.ConnConfig, secret string) error {
	if !strings.HasPrefix(strings.TrimSpace(secret), "{") || !json.Valid([]byte(secret)) {
		c.Password = secret
		return nil
	}
	var credentials struct{ Username, Password string }
	if json.Unmarshal([]byte(secret), &credentials) != nil || credentials.Password == "" {
		return errors.New(`the secret is JSON, but not of the form {"username":"…","password":"…"}`)
	}
	c.User, c.Password = cmp.Or(credentials.Username, c.User), credentials.Password
	return nil
}
