package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/server"
)

const aboutServe = `Serve lets PostgreSQL's clients and drivers use the database. The user and the
database are both named sumac. The password is read from --password-file or
SUMAC_PASSWORD; with neither, a random one is printed.

An interrupt or SIGTERM lets the work in progress finish; a second one does not.`

// serveFlags are those of sumac serve.
type serveFlags struct {
	server.Config
	listen, passwordFile, certificate, key string
	maxMessage                             byteSize
}

func newServeCommand(s *settings) *cobra.Command {
	var v serveFlags
	cmd := &cobra.Command{
		Use:               "serve [--db DIR] [--listen HOST:PORT]",
		Short:             "Answer PostgreSQL's clients",
		Long:              aboutServe,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return v.serve(s) },
	}
	f := cmd.Flags()
	f.StringVar(&v.listen, "listen", "127.0.0.1:5432", "listen on `HOST:PORT`; port 0 is any that is free")
	f.StringVar(&v.passwordFile, "password-file", "", "read the password from `FILE`")
	f.StringVar(&v.certificate, "tls-cert", "", "offer TLS with the PEM certificate in `FILE`")
	f.StringVar(&v.key, "tls-key", "", "read the certificate's key from `FILE`")
	f.BoolVar(&v.Insecure, "insecure", false, "allow connections without TLS from other machines")
	f.StringArrayVar(&v.Folders, "allow", nil, "let SQL use the files in `DIR`, or below a URL; may be repeated")
	f.IntVar(&v.MaxConnections, "max-connections", 256, "allow `N` connections at once")
	f.Var(&v.maxMessage, "max-message", "refuse a client's message of over `SIZE` (default 64MiB)")
	f.DurationVar(&v.LoginTimeout, "login-timeout", 10*time.Second, "give a client this `TIME` to log in; 0 is no limit")
	f.DurationVar(&v.StatementTimeout, "statement-timeout", time.Hour, "cancel a statement after this `TIME`")
	f.DurationVar(&v.IdleTimeout, "idle-timeout", 10*time.Minute, "drop a client that stalls in a transaction or a result for this `TIME`")
	f.DurationVar(&v.DrainTimeout, "drain-timeout", 30*time.Second, "when stopping, let work go on for this `TIME`")
	return cmd
}

func (v *serveFlags) serve(s *settings) error {
	address, err := v.check()
	if err != nil {
		return err
	}
	if err := v.readSecrets(); err != nil {
		return err
	}
	limitHeap(int64(s.memory))
	v.ReadOnly = s.readOnly
	db, err := sumac.Open(s.options()...)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return errors.Join(err, db.Close())
	}
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	defer stop()
	context.AfterFunc(ctx, stop) // the next signal then has its usual effect
	if v.Password == "" {
		v.Password = rand.Text()
		fmt.Fprintln(os.Stderr, "password:", v.Password)
	}
	fmt.Fprintln(os.Stderr, "listening on", listener.Addr())
	return errors.Join(server.Serve(ctx, db, listener, v.Config), db.Close())
}

// check completes the configuration, and returns where to listen.
func (v *serveFlags) check() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", v.listen)
	switch {
	case err != nil:
		return nil, usagef("--listen: %w", err)
	case (v.certificate == "") != (v.key == ""):
		return nil, usagef("give --tls-cert and --tls-key together")
	case !address.IP.IsLoopback() && v.certificate == "" && !v.Insecure:
		return nil, usagef("other machines can reach %s; give --tls-cert and --tls-key, or --insecure to do without TLS", v.listen)
	case v.MaxConnections < 1:
		return nil, usagef("--max-connections must be at least 1")
	}
	for _, limit := range []*time.Duration{&v.LoginTimeout, &v.StatementTimeout, &v.IdleTimeout, &v.DrainTimeout} {
		if *limit < 0 {
			return nil, usagef("a timeout cannot be negative")
		}
		*limit = cmp.Or(*limit, -1)
	}
	v.MaxMessage = int(min(v.maxMessage, math.MaxInt32))
	return address, nil
}

func (v *serveFlags) readSecrets() error {
	if v.Password = os.Getenv("SUMAC_PASSWORD"); v.passwordFile != "" {
		text, err := os.ReadFile(v.passwordFile)
		if err != nil {
			return err
		}
		if v.Password = strings.TrimRight(string(text), "\r\n"); v.Password == "" {
			return fmt.Errorf("%s holds no password", v.passwordFile)
		}
	}
	if v.certificate == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(v.certificate, v.key)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	v.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	return nil
}
