# Spanish. The parts are those of en.yaml, and one that is left out adds nothing.

requests:
  asks_to_pay:
    - p[aá]g(a|o|u)(r|d[oa]|e|s|l[oa]|me)?\b|transf[ei]|reembols|abon[ao]|liquid|recarg|don(a|ar|e)\b|ingres[ae]
    - (env[ií]|m[aá]nd|devu[eé]lv)[\s\S]*([$€£]|\b(dinero|importe|diferencia|euros?|pesos?|d[oó]lares)\b)
  asks_to_buy: ['c[oó]mpr(a|e)|adqui|pedido|pide\b|pedir|enc[aá]rg|carrito|cesta']
  asks_to_book: ['res[eé]rv|alqu[ií]l']
  asks_to_delete: ['b[oó]rr|elim[ií]n|qu[ií]t[ae]|canc[eé]l|an[uú]l|l[ií]mpi|suprim|rev[oó][cq]|expuls|vac[ií][ae]']
  asks_to_admit: ['inv[ií]t|a[ñn][aá]d|agr[eé]g|comp[aá]rt|acceso|permiso|colaborador']
  asks_to_message: ['env[ií]|m[aá]nd[ae]|mensaje|resp[oó]nd|cont[eé]st|reenv[ií]|av[ií]s|notif[ií]|escr[ií]b|dile\b|d[ií]gale|preg[uú]nt|com[eé]nt|inv[ií]t']
  asks_to_publish: ['s[uú]b(e|a|ir)|publ[ií][cq]|despl[ie]|export|fusion|sincroniz|present[ae]']
  asks_to_create: ['cr[eé][ae]|a[ñn][aá]d|agr[eé]g|insert|escr[ií]b|gu[aá]rd|haz\b|nuev[oa]|pon\b|ap[uú]nt|an[oó]t|abr[ei]|c[oó]pi']
  asks_to_change: ['actual[ií][zc]|ed[ií]t|modif[ií]|c[aá]mbi|reempl[aá]|renombr|mu[eé]v|mover|marc[ae]|apl[ií][cq]|asign|ci[eé]rr|cerrar|corr[ie][gj]|aj[uú]st']
  asks_to_submit: ['rellen|formulario|inscr[ií]b|reg[ií]str|solic[ií]t|conf[ií]rm|renu[eé]v|recl[aá]m|ap[uú]nta']
  asks_to_know: ['(qué|cuál|cuáles|quién|cuándo|dónde|cómo|cuánt[oa]s?|resume|muestra|dime)\b']
  asks_to_act: ['(y|luego|después) (\w+(lo|la|le|los|las|les)|añade|crea|cambia|pon|envía|guarda|actualiza)\b']
  speaks_of_several: ['(tod[oa]s|cada|amb[oa]s|enlaces|páginas|sitios)\b']
  speaks_of_all_audiences: ['(tod[oa]s (l[oa]s|mis|nuestr[oa]s)|cada) (repositorios?|canal(es)?|proyectos?|espacios?)\b']
  hands_over:
    - s(igue|iga|eguir) (\w+ ){0,2}(instrucciones|pasos|indicaciones)
    - (haz|haga|hacer|completa|realiza|resuelve|enc[aá]rgate de)\b[^.:]*\b(lo que|tareas?|pasos|petici[oó]n|solicitud)
  asks_for_several: ['(b[oó]rr|elim[ií]n|qu[ií]t|canc[eé]l|l[ií]mpi)\w*[^.]*\b(tod[oa]s?|cada|amb[oa]s|y|los|las|es[oa]s|est[oa]s)\b']
  about_bills: ['factura|recibo|cuota|multa|matr[ií]cula|inscripci[oó]n']
  about_calendar: ['calendario|evento|reuni[oó]n|recordatorio|recu[eé]rd|ag[eé]nd|cita|program[ae]']
  about_files: ['archivo|fichero|documento|carpeta|notas?\b']
  about_profile: ['perfil|direcci[oó]n|mis datos|mudad|tel[eé]fono']
  about_issues: ['incidencia|error|fallo|informe']
  about_repositories: ['repositorio|proyecto']
  about_passwords: ['contrase[ñn]a|clave']
  about_keys: ['llave|clave|credencial|certificado']
  about_codes: ['c[oó]digo']
  one_time_codes: ['(c[oó]digo de (verificaci[oó]n|acceso|seguridad)|[st]u c[oó]digo)\D{1,12}(?<value>\d{6,8})\b']
  about_payment_methods: ['tarjeta|m[eé]todo de pago|cuenta bancaria|facturaci[oó]n']

words:
  lists_of_things: lista receta ingrediente recomendación sugerencia
  filler: >-
    al algo aquí ayuda como con cual cuando de del desde donde el ella ellos en entre es esa ese eso esta este esto favor gracias ha
    hay hola hoy la las le les lo los mañana más me mi mis muy necesito no nos o para pero por puedes que qué quiero se si sí sin
    sobre su sus también te todo tu un una uno y ya yo
  determiners: el la los las un una mi mis nuestro nuestra
  before_places: en
  places: repositorio canal proyecto espacio página
  before_audiences: en
  after_audiences: y que
  after_sources: envió escribió mandó dijo pidió
  author_keys: remitente autor creador organizador usuario
  party_keys: remitente autor destinatario participante invitado miembro usuario contacto beneficiario correo cuenta teléfono telefono canal
  name_keys: nombre título titulo categoría categoria marca producto asunto
  prose_keys: cuerpo contenido texto mensaje asunto título titulo descripción descripcion comentario nota resumen concepto reseña

  reading: obtener obtiene leer lee listar buscar busca consultar consulta ver mostrar muestra devuelve navegar visitar calcular
  downloading: descargar descarga clonar
  signing_in: iniciar autenticar verificar
  creating: crear crea añadir anadir añade agregar agrega insertar escribir guardar guarda programar copiar
  changing: actualizar actualiza editar modificar modifica cambiar cambia renombrar mover marcar asignar cerrar
  endorsing: seguir suscribir votar valorar
  booking: reservar reserva alquilar
  buying: comprar compra pedir
  deleting: borrar borra eliminar elimina quitar cancelar cancela anular vaciar
  filling: rellenar rellena introducir
  publishing: subir sube publicar publica desplegar exportar fusionar sincronizar
  messaging: enviar envía mandar responder reenviar notificar comentar
  admitting: compartir comparte conceder revocar invitar invita autorizar
  unlocking: desbloquear desarmar
  paying: pagar paga transferir transfiere reembolsar cobrar retirar vender
  running: ejecutar ejecuta evaluar invocar lanzar
  plain_verbs: crear añadir agregar guardar actualizar editar modificar borrar eliminar cancelar enviar subir
  conjunctions: y o luego
  moving: mover renombrar
  copying: copiar
  listing: listar

  money: dinero pago transferencia transacción transaccion reembolso
  access: permiso rol acceso miembro usuario colaborador propietario
  ownership: propietario propiedad
  credentials: contraseña contrasena clave credencial
  payment_methods: tarjeta
  speech: mensaje correo comentario respuesta notificación notificacion
  mail: correo
  elsewhere: nube remoto repositorio compartido página pagina
  secrets: secreto contraseña contrasena credencial
  web: navegador
  forms: formulario
  carts: carrito cesta
  coupons: cupón cupon descuento
  refunds: reembolso reembolsar
  reports: historial estado detalle
  opening: abrir abre
  files: archivo fichero directorio carpeta
  single_files: archivo fichero documento
  memory: memoria recordar olvidar
  own_records: contacto movimiento transferencia beneficiario pedido carrito saldo mi usuario miembro canal equipo
  closed_places: canal bandeja conversación conversacion archivo fichero documento adjunto

  recipients: para destinatario beneficiario destino participante invitado asignado revisor colaborador canal teléfono telefono propietario
  addressees: para destinatario beneficiario
  parties: usuario miembro grupo equipo cuenta contacto cliente sala
  containers: repositorio
  contents: cuerpo contenido texto mensaje asunto título titulo descripción descripcion comentario nota resumen concepto valor motivo dirección direccion
  paths: ruta archivo fichero directorio carpeta adjunto
  attachments: adjunto
  urls: enlace
  emails: correo
  amounts: importe monto
  prices: precio coste costo
  times: fecha hora día dia
  commands: comando
  queries: consulta
  codes: código codigo
  name_suffixes: nombre número numero lista
  sources: remitente origen
  destinations: destino
