{{/* Short enough for a CronJob's name, which has at most 52 characters. An alert finds it by "conformance". */}}
{{- define "conformance.name" -}}
{{- $name := ternary .Release.Name (printf "%s-conformance" .Release.Name) (contains "conformance" .Release.Name) -}}
{{- if gt (len $name) 47 -}}
{{- $name = printf "%s-%s-conformance" ($name | trunc 26 | trimAll "-.") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* Takes the root and the component's name. */}}
{{- define "conformance.labels" -}}
app.kubernetes.io/name: gpu-conformance
app.kubernetes.io/instance: {{ (first .).Release.Name | toJson }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Helm reads every number as a float, and would write 4194304 as 4.194304e+06. */}}
{{- define "conformance.string" -}}
{{- if kindIs "float64" . }}{{ int64 . }}{{ else }}{{ . }}{{ end -}}
{{- end -}}

{{/* An argument or a variable's value. Kubernetes would expand $(NAME) in it, and reads $$ as $. */}}
{{- define "conformance.text" -}}
{{- include "conformance.string" . | replace "$" "$$" | toJson -}}
{{- end -}}

{{- define "conformance.image" -}}
{{- required "set `image` to the image that you built from the Containerfile" .Values.image -}}
{{- end -}}

{{- define "conformance.nodeSelector" -}}
{{- $labels := dict -}}
{{- range $name, $value := .Values.nodeSelector | default (dict "nvidia.com/gpu.present" "true") -}}
{{- $_ := set $labels $name (include "conformance.string" $value) -}}
{{- end -}}
{{- toJson $labels -}}
{{- end -}}

{{- define "conformance.pullSecrets" -}}
{{- $secrets := list -}}
{{- range .Values.imagePullSecrets -}}
{{- $secrets = append $secrets (dict "name" .) -}}
{{- end -}}
{{- toJson $secrets -}}
{{- end -}}

{{- define "conformance.container" -}}
image: {{ include "conformance.image" . | toJson }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
# Profiles are named relative to it.
workingDir: /etc/conformance
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{/* Takes the user's id. */}}
{{- define "conformance.confined" -}}
runAsUser: {{ . }}
runAsGroup: {{ . }}
runAsNonRoot: {{ ne . 0 }}
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{- define "conformance.target" -}}
{{- $selector := list -}}
{{- range $name, $value := include "conformance.nodeSelector" . | fromJson -}}
{{- $selector = append $selector (printf "%s=%s" $name $value) -}}
{{- end -}}
{{- $options := dict "selector" (join "," $selector) "namespace" .Release.Namespace "template" "pod.json" -}}
{{- $_ := set $options "image" (.Values.deep.image | default (include "conformance.image" .)) -}}
{{- with .Values.runtimeClassName -}}
{{- $_ := set $options "runtime_class" . -}}
{{- end -}}
{{- $pairs := list -}}
{{- range $name, $value := mergeOverwrite $options .Values.deep.options -}}
{{- $pairs = append $pairs (printf "%s=%s" $name (include "conformance.string" $value | urlquery | replace "+" "%20")) -}}
{{- end -}}
kubernetes://?{{ join "&" $pairs }}
{{- end -}}
