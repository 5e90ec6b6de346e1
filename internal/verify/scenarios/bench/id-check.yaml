description: Redis hits with no mitigation, and with one that does almost nothing.
duration: 3s
settle: 1s
traffic:
  shoppers: {rate: 200k, keys: {zipf: 1.2}}
variants:
  none: {}
  id_check: {mitigations: {id_check: true}}
