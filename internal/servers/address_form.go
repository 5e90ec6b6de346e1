package servers

// CheckRedisForm refuses an address that DialRedis would, whatever listens there.
func CheckRedisForm(address string) error {
	if !isURL(address) {
		address = "redis://" + address
	}
	_, err := Endpoint{URL: address}.Options()
	return err
}

// CheckDBForm refuses an address that DialDB would, whatever listens there.
func CheckDBForm(address string) error {
	_, err := parseMySQLURL(address)
	return err
}
