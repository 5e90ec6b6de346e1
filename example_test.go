package cachedrill_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/cachedrill/cachedrill"
	"github.com/cachedrill/cachedrill/record"
)

func ExampleDrill_Run() {
	shop := http.NewServeMux()
	shop.HandleFunc("/products/1", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a kettle") })

	result, err := cachedrill.Drill{Handler: shop, URL: "/products/{key}", YAML: `
duration: 1s
timeout: 5s
max_lag: 1s # a shared machine may be slow
traffic:
  shoppers: {rate: 200, arrivals: uniform, keys: {ids: [1]}}
  scraper: {rate: 50, arrivals: uniform, keys: {absent: random}}
expect:
  - {metric: availability, above: 99.9%}
`}.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("failure:", result.Err())

	all, err := result.Window(cachedrill.Part{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(all.Count(record.OK), "found,", all.Count(record.NotFound), "not found")
	// Output:
	// failure: <nil>
	// 200 found, 50 not found
}
