package cachedrill_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/cachedrill/cachedrill"
	"github.com/cachedrill/cachedrill/examples/buggy-shop/memdb"
	"github.com/cachedrill/cachedrill/examples/buggy-shop/shop"
)

func ExampleAudit_Run() {
	db, err := memdb.Start("127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	redis := freeAddress() // the audit puts a throwaway Redis there
	handler, err := shop.New(shop.Config{Redis: redis, Database: db.URL(), Bugs: shop.Bugs{shop.SameTTL}})
	if err != nil {
		log.Fatal(err)
	}

	result, err := cachedrill.Audit{
		Handler: handler, URL: "/products/{key}", RedisListen: redis, Redis: "embedded",
		Only: []string{"same_ttl"}, Accept: []string{"same_ttl"},
	}.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	handler.Close()
	db.Close()

	for _, check := range result.Checks {
		fmt.Println(check.Name+":", check.Status)
	}
	fmt.Println("not accepted:", result.Err())
	// Output:
	// same_ttl: fail
	// not accepted: <nil>
}

func freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
