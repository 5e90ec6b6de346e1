description: Three million requests to a server that accepts and never answers.
duration: 30s
phases: {first: 0s, middle: 10s, last: 20s}
target: {url: "http://127.0.0.1:8080"}   # the check puts its own server here
traffic:
  readers: {rate: 100k, arrivals: uniform}
