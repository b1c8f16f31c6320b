---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: scaleproxies.farscale.dev
spec:
  group: farscale.dev
  names:
    kind: ScaleProxy
    listKind: ScaleProxyList
    plural: scaleproxies
    singular: scaleproxy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRef.kind
      name: Kind
      type: string
    - jsonPath: .spec.targetRef.name
      name: Target
      type: string
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.replicas
      name: Current
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.selector
      name: Selector
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ScaleProxy stands in as the scale target for a resource that the Horizontal
          Pod Autoscaler refuses, and passes the count on to it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ScaleProxySpec names the target, and holds the count that
              is asked of it.
            properties:
              child:
                description: |-
                  Child picks one of several workloads that the target owns, as kubectl spells
                  it: Deployment/db-router.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: child must be kind/name, such as Deployment/db-router
                  rule: self.matches('^ *([A-Za-z][A-Za-z0-9.-]* */ *[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?
                    *)?$')
              item:
                description: |-
                  Item names the item whose count to scale, where the kind's replicasPath goes
                  through a list, as .spec.nodeSets[name].count does.
                maxLength: 253
                minLength: 1
                type: string
              replicas:
                description: |-
                  Replicas is the autoscaler's field: leave it out of manifests. It starts as a
                  copy of the target's count, and /scale fails until then, rather than read 0.
                format: int32
                minimum: 0
                type: integer
              targetRef:
                description: |-
                  TargetRef is the resource to scale, in the proxy's namespace. The
                  administrator must have listed its kind under scaleProxy.kinds.
                properties:
                  apiVersion:
                    description: |-
                      APIVersion is the target's group and version. As with an HPA, only the group
                      counts: the target is read at the version that the cluster prefers.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: apiVersion must be group/version, as in the target's
                        own manifest
                      rule: self == 'v1' || self.matches('^[a-z0-9][a-z0-9.-]*/[a-z][a-z0-9-]*$')
                  kind:
                    description: Kind is the target's kind, as in its own manifest.
                    maxLength: 63
                    pattern: ^[A-Za-z][A-Za-z0-9-]*$
                    type: string
                  name:
                    description: Name is the target's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - message: 'targetRef is immutable: delete this ScaleProxy and create
                    another, which scales nothing'
                  rule: self == oldSelf
                - message: 'targetRef must not be a ScaleProxy: point it at the resource
                    to scale'
                  rule: '!(self.kind.lowerAscii() == ''scaleproxy'' && self.apiVersion.startsWith(''farscale.dev/''))'
            required:
            - targetRef
            type: object
            x-kubernetes-validations:
            - message: 'item is immutable: delete this ScaleProxy and create another,
                which scales nothing'
              rule: '!has(oldSelf.item) || has(self.item) && self.item == oldSelf.item'
          status:
            description: ScaleProxyStatus is what the controller last saw.
            properties:
              conditions:
                description: Conditions are Ready, WorkloadFound and WritesUndone.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              replicas:
                description: |-
                  Replicas is the target's desired count, as last read. It is not a count of
                  pods, so that an autoscaler never adopts surge and canary pods.
                format: int32
                type: integer
              selector:
                description: Selector matches the pods of the target's workload, or
                  else no pod.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
