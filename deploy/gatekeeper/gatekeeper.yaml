# Makes Gatekeeper ask Atrium about every pod's images. `atrium policy gatekeeper`
# prints this with the providers' caBundle filled in.
apiVersion: externaldata.gatekeeper.sh/v1beta1
kind: Provider
metadata:
  name: atrium-verify
spec:
  url: https://atrium.atrium-system.svc:6001/ratify/gatekeeper/v1/verify
  timeout: 3
  caBundle: CERTIFICATE
---
apiVersion: externaldata.gatekeeper.sh/v1beta1
kind: Provider
metadata:
  name: atrium-mutate
spec:
  url: https://atrium.atrium-system.svc:6001/ratify/gatekeeper/v1/mutate
  timeout: 1
  caBundle: CERTIFICATE
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: atriumverifiedimages
spec:
  crd:
    spec:
      names:
        kind: AtriumVerifiedImages
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package atriumverifiedimages

        pod := input.review.object.spec

        images[image] {
          kind := ["containers", "initContainers", "ephemeralContainers"][_]
          image := pod[kind][_].image
        }

        images[image] {
          image := pod.volumes[_].image.reference
        }

        keys := [sprintf("[%s]%s", [input.review.namespace, image]) | images[image]]

        answer := external_data({"provider": "atrium-verify", "keys": keys})

        passed[key] {
          item := answer.responses[_]
          item[1].isSuccess == true
          key := item[0]
        }

        reasons[text] { text := answer.responses[_][1].message }
        reasons[text] { text := answer.errors[_][1] }
        reasons[text] { text := answer.system_error; text != "" }

        # Whatever did not pass is refused, also if the provider gave no answer.
        violation[{"msg": message}] {
          key := keys[_]
          not passed[key]
          message := sprintf("%s is not verified. %s", [key, concat(" ", reasons)])
        }
