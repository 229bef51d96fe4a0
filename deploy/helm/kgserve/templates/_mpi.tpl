{{/* An MPIJob's spec. Takes the context and kgtrain's arguments. */}}
{{- define "kgserve.mpiJob" -}}
{{- $ := first . -}}
{{- $arguments := last . -}}
{{- $training := $.Values.training -}}
{{- $image := set (deepCopy $.Values.image) "repository" (required "training.mpiRepository must name the image from deploy/Dockerfile.mpi" $training.mpiRepository) -}}
{{- $withMpi := dict "Chart" $.Chart "Values" (dict "image" $image) -}}
{{- $ssh := "-p 2222 -o ConnectionAttempts=30 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null" -}}
{{- /* A model below the floor exits with 3, and the operator must not have it trained again. */ -}}
{{- $once := "[ -e /tmp/rejected ] && exit 3; \"$@\"; code=$?; [ $code = 3 ] && touch /tmp/rejected; exit $code" -}}
{{- $launch := list "sh" "-c" $once "launch" "flock" "--no-fork" (printf "/models/.%s.lock" $training.model) "mpirun" "-n" (int $training.ranks | toString) "--bind-to" "none" "--mca" "plm_rsh_args" $ssh "kgtrain" -}}
{{- $listen := list "/usr/sbin/sshd" "-De" "-f/dev/null" "-p2222" "-h/home/rank/.ssh/id_rsa" "-oStrictModes=no" "-oPidFile=none" "-oPasswordAuthentication=no" "-oKbdInteractiveAuthentication=no" -}}
slotsPerWorker: 1
sshAuthMountPath: /home/rank/.ssh
launcherCreationPolicy: WaitForWorkersReady
mpiReplicaSpecs:
  {{- range $role := list "Launcher" "Worker" }}
  {{- $works := eq $role "Worker" }}
  {{ $role }}:
    replicas: {{ ternary $training.ranks 1 $works }}
    restartPolicy: OnFailure
    template:
      metadata:
        labels: {{- include "kgserve.labels" (list $ "rank") | nindent 10 }}
      spec:
        {{- include "kgserve.pod" $ | nindent 8 }}
        {{- with $training.podSpec }}{{ toYaml . | nindent 8 }}{{ end }}
        containers:
          - name: kgtrain
            {{- include "kgserve.container" $withMpi | nindent 12 }}
            command: {{ ternary $listen $launch $works | toJson }}
            {{- if not $works }}
            args: {{ $arguments | toStrings | toJson }}
            {{- end }}
            resources:
              {{- range list "requests" "limits" }}
              {{ . }}: {cpu: {{ ternary $training.cpu 1 $works | quote }}, memory: {{ ternary $training.memory "256Mi" $works | quote }}}
              {{- end }}
            volumeMounts:
              {{- include "kgserve.trainingMounts" (list $ $works) | nindent 14 }}
              - {name: scratch, mountPath: /tmp}
        volumes:
          {{- include "kgserve.trainingVolumes" (list $ $works) | nindent 10 }}
          - {name: scratch, emptyDir: {}}
  {{- end }}
{{- end }}
