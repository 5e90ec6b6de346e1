package scrape

func (s *Scraper) Alternates() error { return s.BalancerError() }
