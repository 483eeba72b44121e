package api

func (s *server) feedRoutes() {}
