// Command buggy-shop is a product service in which cache bugs can be planted, for `cachedrill audit` to find.
//
//	buggy-shop database [-listen ADDR]    a stand-in for PostgreSQL; prints its URL
//	buggy-shop -db URL [-listen ADDR] [-redis ADDR] [-bugs stampede,same_ttl]
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/cachedrill/cachedrill/examples/buggy-shop/memdb"
	"github.com/cachedrill/cachedrill/examples/buggy-shop/shop"
)

func main() {
	log.SetPrefix("buggy-shop: ")
	log.SetFlags(0)
	if len(os.Args) > 1 && os.Args[1] == "database" {
		log.Fatal(serveDatabase(os.Args[2:]))
	}
	log.Fatal(serveShop(os.Args[1:]))
}

func serveShop(args []string) error {
	var config shop.Config
	flags := flag.NewFlagSet("buggy-shop", flag.ExitOnError)
	listen := flags.String("listen", "127.0.0.1:8080", "the address to serve on")
	flags.StringVar(&config.Redis, "redis", "127.0.0.1:6379", "the address of Redis, or a redis:// URL")
	flags.StringVar(&config.Database, "db", "", "the postgres:// URL of a database with the tables of schema.sql")
	bugs := flags.String("bugs", "none", "the bugs to plant: all, none, or some of "+shop.AllBugs().String())
	err := parse(flags, args)
	if err != nil {
		return err
	}
	config.Bugs, err = shop.ParseBugs(*bugs)
	if err != nil {
		return fmt.Errorf("-bugs: %w", err)
	}
	if config.Database == "" {
		return errors.New("-db is missing; `buggy-shop database` starts a stand-in and prints its URL")
	}

	handler, err := shop.New(config)
	if err != nil {
		return err
	}
	defer handler.Close()
	return http.ListenAndServe(*listen, handler)
}

func serveDatabase(args []string) error {
	flags := flag.NewFlagSet("buggy-shop database", flag.ExitOnError)
	listen := flags.String("listen", "127.0.0.1:0", "the address to serve on; port 0 takes a free one")
	err := parse(flags, args)
	if err != nil {
		return err
	}
	server, err := memdb.Start(*listen)
	if err != nil {
		return err
	}
	fmt.Println(server.URL())
	select {} // until a signal ends the process
}

func parse(flags *flag.FlagSet, args []string) error {
	_ = flags.Parse(args) // exits on an error
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return nil
}
