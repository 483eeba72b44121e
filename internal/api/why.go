package api

func (s *server) whyRoutes() {}
