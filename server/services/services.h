// The API's services. A handler calls one collaborator, and fills in the response.
#pragma once

#include "server/services/routes.h"

namespace flyball {

// Each lists its service's methods, with the role that they need.
void RouteAdmin(Routes& routes);
void RouteDatasets(Routes& routes);
void RouteGateways(Routes& routes);
void RouteHistory(Routes& routes);
void RouteJobs(Routes& routes);
void RouteModels(Routes& routes);
void RouteRigs(Routes& routes);
void RouteRuns(Routes& routes);

}  // namespace flyball
