-- Argo CD's health check for the kinds of ec2.sg-operator.dev.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local ready = conditions.Ready
if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "The operator has not seen this generation yet." }
end

local health = "Suspended" -- observed or paused, with changes pending
if ready.status == "True" then
  health = "Healthy"
elseif conditions.Stalled ~= nil and conditions.Stalled.status == "True" then
  health = "Degraded"
elseif conditions.Reconciling ~= nil and conditions.Reconciling.status == "True" then
  health = "Progressing"
end
return { status = health, message = ready.message }
